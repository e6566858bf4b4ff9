/* Never calls OpenCL. */
int main(void) { return 0; }

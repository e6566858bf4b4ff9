/* Opens each plugin that its arguments name, privately as Python does, and runs its `main`. */
#include <dlfcn.h>

int main(int argc, char **argv) {
    for (int i = 1; i < argc; i++) {
        int (*run)(int, char **) = dlsym(dlopen(argv[i], RTLD_NOW), "main");
        run(2, (char *[]){argv[i], "loaders", 0});
    }
}

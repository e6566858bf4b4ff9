float decay(float value) {
    for (uint round = 0; round < 32; round++)
        value = value * 0.5f + 0.25f;  // included
    return value;
}

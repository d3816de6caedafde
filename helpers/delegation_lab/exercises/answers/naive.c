/* Lab 4's naive answer: the definition, one output at a time. */
void lrn_pool(const float *x, float *y, int channels, int pixels) {
    for (int c = 0; c < channels; c++)
        for (int p = 0; p < pixels; p++) {
            float sum = 0;
            for (int k = c - 2; k <= c + 2; k++)
                if (k >= 0 && k < channels) sum += x[k * pixels + p];
            y[c * pixels + p] = sum / 5;
        }
}

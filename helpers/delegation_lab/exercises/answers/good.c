/* Lab 4's good answer: the middle channels need no test, so they get one plain loop. */
void lrn_pool(const float *x, float *y, int channels, int pixels) {
    int size = channels * pixels, edge = 2 * pixels;
    for (int i = edge; i < size - edge; i++)  // here all five neighbours exist
        y[i] = (x[i - edge] + x[i - pixels] + x[i] + x[i + pixels] + x[i + edge]) * 0.2f;
    for (int c = 0; c < channels; c++) {
        if (c >= 2 && c < channels - 2) continue;
        for (int i = c * pixels; i < (c + 1) * pixels; i++) {
            float sum = 0;
            for (int k = i - edge; k <= i + edge; k += pixels)
                if (k >= 0 && k < size) sum += x[k];
            y[i] = sum * 0.2f;
        }
    }
}

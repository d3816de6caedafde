/* Lab 4's good answer: walk down the channels with the window in registers, so that each value is loaded once. */
void lrn_pool(const float *x, float *y, int channels, int pixels) {
    for (int p = 0; p < pixels; p++) {
        float a = 0, b = 0, c = x[p], d = channels > 1 ? x[pixels + p] : 0;
        int out = p, ahead = 2 * pixels, end = channels * pixels;
        for (; out + ahead < end; out += pixels) {
            float e = x[out + ahead];
            y[out] = (a + b + c + d + e) * 0.2f;
            a = b, b = c, c = d, d = e;
        }
        for (; out < end; out += pixels) {
            y[out] = (a + b + c + d) * 0.2f;
            a = b, b = c, c = d, d = 0;
        }
    }
}

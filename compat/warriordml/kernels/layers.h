/* The arithmetic of docs/warriordml.md. A function gives one element of a result, summed in order.
 */

#define TANH 0
#define SIGMOID 1
#define PRELU 2

/* By the bits, since a shader's compiler may assume that there is no NaN. */
FUNCTION bool is_nan(float value) {
    return (BITS_OF(value) & 0x7FFFFFFFU) > 0x7F800000U;
}

FUNCTION uint fewer(uint a, uint b) {
    return a < b ? a : b;
}

FUNCTION float between(float value, float low, float high) {
    if (is_nan(value)) return value;
    return value < low ? low : value > high ? high : value;
}

FUNCTION float moved(float weight, float move) {
    return between(weight + move, -1e6f, 1e6f);
}

/* ---- Activations ---- */

/* HLSL's own overflows to NaN, and loses small arguments. */
FUNCTION float hyperbolic(float z) {
    float s = z * z;
    if (s < 0.09f)
        return z + z * s * (-1.0f / 3 + s * (2.0f / 15 + s * (-17.0f / 315 + s * (62.0f / 2835))));
    float e = exp(z < 0 ? 2 * z : -2 * z);
    return (z < 0 ? e - 1 : 1 - e) / (1 + e);
}

FUNCTION float activate(uint activation, float sum) {
    float z = is_nan(sum) ? 0.0f : sum;
    if (activation == TANH) return hyperbolic(z);
    if (activation == SIGMOID) return 1 / (1 + exp(-z));
    return activation == PRELU && z < 0 ? 0.01f * z : z;
}

/* The derivative, from the output. It is never quite 0, so that a saturated unit can come back. */
FUNCTION float slope(uint activation, float o) {
    if (activation == TANH) return o == 1 || o == -1 ? 2e-8f : (1 - o) * (1 + o);
    if (activation == SIGMOID) return o == 0 || o == 1 ? 1e-8f : o * (1 - o);
    return activation == PRELU && o < 0 ? 0.01f : 1.0f;
}

FUNCTION float in_range(uint activation, float value) {
    if (activation > SIGMOID) return value;
    return between(value, activation == TANH ? -1.0f : 0.0f, 1.0f);
}

/* The gradient at a unit's sum, from that at its output `o`. */
FUNCTION float back(uint activation, float sum, float o) {
    float wish = is_nan(sum) ? 0.0f : sum;
    float reached = in_range(activation, o + wish);
    bool is_cut = reached < o + wish || reached > o + wish;
    return (is_cut ? reached - o : wish) * slope(activation, o);
}

/* ---- Dense layers ---- */

/* sum + the products of `count` elements of `a` from `i`, `gap` apart, and of `b` from `j`. */
FUNCTION float add_products(float sum, uint count, BUFFER a, uint i, uint gap, BUFFER b, uint j) {
    for (uint k = 0; k < count; k++)
        sum += a[i + k * gap] * b[j + k];
    return sum;
}

/* Element j of `count` values that a 1 follows. */
FUNCTION float or_one(BUFFER x, uint j, uint count) {
    float value = x[fewer(j, count - 1)];
    return j < count ? value : 1.0f;
}

FUNCTION float dense(uint n, dml_job job, BUFFER w, BUFFER x) {
    uint row = n * (job.inputs + 1);
    return activate(job.activation, add_products(w[row + job.inputs], job.inputs, w, row, 1, x, 0));
}

FUNCTION float output_gradient(uint n, dml_job job, BUFFER t, BUFFER o) {
    return (in_range(job.activation, t[n]) - o[n]) * slope(job.activation, o[n]);
}

FUNCTION float dense_gradient(uint j, dml_job job, BUFFER w, BUFFER g, BUFFER o) {
    return back(job.activation, add_products(0, job.units, w, j, job.inputs + 1, g, 0), o[j]);
}

FUNCTION float dense_weight_gradient(uint e, dml_job job, BUFFER g, BUFFER x) {
    return g[e / (job.inputs + 1)] * or_one(x, e % (job.inputs + 1), job.inputs);
}

/* ---- Windows. These divide where a position times the stride might overflow ---- */

/* How many windows start at or before input j. */
FUNCTION uint begun_by(uint j, dml_job job) {
    return fewer(j / job.stride + 1, job.positions);
}

/* How many end before it. */
FUNCTION uint ended_by(uint j, dml_job job) {
    return j < job.window ? 0 : (j - job.window) / job.stride + 1;
}

/* How many inputs window p holds. */
FUNCTION uint held_by(uint p, dml_job job) {
    return p < begun_by(job.inputs - 1, job) ? fewer(job.window, job.inputs - p * job.stride) : 0;
}

FUNCTION float conv(uint e, dml_job job, BUFFER w, BUFFER x) {
    uint p = e / job.units, row = e % job.units * (job.window + 1);
    float sum = add_products(w[row + job.window], held_by(p, job), w, row, 1, x, p * job.stride);
    return activate(job.activation, sum);
}

FUNCTION float conv_gradient(uint j, dml_job job, BUFFER w, BUFFER g, BUFFER o) {
    float sum = 0;
    uint end = begun_by(j, job);
    for (uint p = ended_by(j, job); p < end; p++)
        sum = add_products(sum, job.units, w, j - p * job.stride, job.window + 1, g, p * job.units);
    return back(job.activation, sum, o[j]);
}

FUNCTION float conv_weight_gradient(uint e, dml_job job, BUFFER g, BUFFER x) {
    uint f = e / (job.window + 1), k = e % (job.window + 1);
    bool is_bias = k == job.window;
    uint end = is_bias ? job.positions : k < job.inputs ? begun_by(job.inputs - 1 - k, job) : 0;
    float sum = 0;
    for (uint p = 0; p < end; p++)
        sum +=
            g[p * job.units + f] * or_one(x, is_bias ? job.inputs : p * job.stride + k, job.inputs);
    return sum;
}

FUNCTION float pool(uint p, dml_job job, BUFFER x) {
    float most = 0;
    uint count = held_by(p, job);
    for (uint k = 0; k < count; k++) {
        float value = x[p * job.stride + k];
        if (k == 0 || is_nan(most) || value > most) most = value;
    }
    return most;
}

FUNCTION float pool_gradient(uint j, dml_job job, BUFFER x, BUFFER g, BUFFER o) {
    float sum = 0;
    uint end = begun_by(j, job);
    for (uint p = ended_by(j, job); p < end; p++)
        if (o[p] == x[j]) sum += g[p];
    return sum;
}

/* ---- LSTM. Each of 4 * units rows has weights for the hidden state, the inputs and a 1 ---- */

FUNCTION uint row_length(dml_job job) {
    return job.units + job.inputs + 1;
}

FUNCTION float lstm_gate(uint r, dml_job job, BUFFER w, BUFFER hidden, BUFFER x) {
    uint row = r * row_length(job);
    float sum = add_products(w[row + job.units + job.inputs], job.units, w, row, 1, hidden, 0);
    sum = add_products(sum, job.inputs, w, row + job.units, 1, x, 0);
    return activate(r < 3 * job.units ? SIGMOID : TANH, sum);
}

FUNCTION float lstm_cell(uint u, dml_job job, BUFFER gates, BUFFER memory) {
    return gates[u] * memory[u] + gates[job.units + u] * gates[3 * job.units + u];
}

FUNCTION float lstm_gate_gradient(uint r, dml_job job, BUFFER g, BUFFER memory, BUFFER gates) {
    uint n = job.units, u = r % n;
    float f = gates[u], i = gates[n + u], o = gates[2 * n + u], a = gates[3 * n + u];
    float t = hyperbolic(memory[u]);
    float dc = g[u] * o * (1 - t * t);
    if (r < n) return dc * memory[n + u] * f * (1 - f);
    if (r < 2 * n) return dc * a * i * (1 - i);
    return r < 3 * n ? g[u] * t * o * (1 - o) : dc * i * (1 - a * a);
}

FUNCTION float lstm_weights_gradient(uint e, dml_job job, BUFFER cg, BUFFER cache, BUFFER x) {
    uint j = e % row_length(job);
    float z = j < job.units ? or_one(cache, j, job.units) : or_one(x, j - job.units, job.inputs);
    return cg[e / row_length(job)] * z;
}

FUNCTION float lstm_inputs_gradient(uint j, dml_job job, BUFFER cg, BUFFER w) {
    return add_products(0, 4 * job.units, w, job.units + j, row_length(job), cg, 0);
}

/* One kernel does every operation, so that a context compiles once. Thread t writes element t of
 * buffer `a`; layers.c says what the others hold. */

FUNCTION float compute(uint t, dml_job job, BUFFER b, BUFFER c, BUFFER d) {
    float result = 0;
    switch (job.operation) {
    case DML_DENSE: result = dense(t, job, b, c); break;
    case DML_OUTPUT_GRADIENT: result = output_gradient(t, job, b, c); break;
    case DML_DENSE_GRADIENT: result = dense_gradient(t, job, b, c, d); break;
    case DML_DENSE_UPDATE: result = dense_weight_gradient(t, job, b, c); break;
    case DML_CONV: result = conv(t, job, b, c); break;
    case DML_CONV_GRADIENT: result = conv_gradient(t, job, b, c, d); break;
    case DML_CONV_UPDATE: result = conv_weight_gradient(t, job, b, c); break;
    case DML_POOL: result = pool(t, job, b); break;
    case DML_POOL_GRADIENT: result = pool_gradient(t, job, b, c, d); break;
    case DML_GATES: result = lstm_gate(t, job, b, c, d); break;
    case DML_STATE: result = lstm_cell(t, job, b, c); break;
    case DML_GATE_GRADIENT: result = lstm_gate_gradient(t, job, b, c, d); break;
    case DML_WEIGHTS_GRADIENT: result = lstm_weights_gradient(t, job, b, c, d); break;
    case DML_INPUTS_GRADIENT: result = lstm_inputs_gradient(t, job, b, c); break;
    default: result = b[t]; break;
    }
    return result;
}

/* clang-format off */
#if defined(HLSL) /* vkd3d 2.1 drops a store through a parameter, so `run` uses the globals */
BUFFER a : register(u0);
BUFFER b : register(u1);
BUFFER c : register(u2);
BUFFER d : register(u3);
BUFFER e : register(u4);
cbuffer values : register(b0) { dml_job given[2]; };
#define AND_BUFFERS
#else
#define AND_BUFFERS , BUFFER a, BUFFER b, BUFFER c, BUFFER d, BUFFER e
#endif
/* clang-format on */

FUNCTION void run(uint t, dml_job job AND_BUFFERS) {
    if (t >= job.end) return;
    float result = compute(t, job, b, c, d);
    if (job.optimizer == DML_MOMENTUM) { /* the result is a gradient, and `d` holds the moves */
        float move = job.rate * result + job.b1 * d[t];
        if (is_nan(move)) return;
        d[t] = move;
        result = moved(a[t], move);
    } else if (job.optimizer == DML_ADAM) { /* `d` and `e` hold the moments */
        float m = job.b1 * d[t] + (1 - job.b1) * result;
        float v = job.b2 * e[t] + (1 - job.b2) * result * result;
        float move = v == 0 ? 0.0f : job.rate * m / sqrt(v);
        if (is_nan(move)) return;
        d[t] = m;
        e[t] = v;
        result = moved(a[t], move);
    } else if (job.operation == DML_STATE) { /* from `b` on: gates, memory, hidden and its cache */
        c[job.units + t] = c[t];
        c[t] = result;
        result = b[2 * job.units + t] * hyperbolic(result);
        e[t] = d[t];
        d[t] = result;
    }
    a[t] = result;
}

/* clang-format off */
#if defined(__OPENCL_VERSION__)
__kernel void warrior(BUFFER a, BUFFER b, BUFFER c, BUFFER d, BUFFER e, dml_job job) {
    run(job.first + (uint)get_global_id(0), job, a, b, c, d, e);
}

#elif defined(__CUDACC__)
extern "C" __global__ void warrior(BUFFER a, BUFFER b, BUFFER c, BUFFER d, BUFFER e, dml_job job) {
    run(job.first + blockIdx.x * DML_GROUP + threadIdx.x, job, a, b, c, d, e);
}

#elif defined(HLSL)
/* group.y is 0. At a fixed address, lavapipe would compile the job's values in at each dispatch. */
[numthreads(DML_GROUP, 1, 1)]
void warrior(uint3 thread : SV_DispatchThreadID, uint3 group : SV_GroupID) {
    dml_job job = given[group.y];
    run(job.first + thread.x, job);
}
#endif
/* clang-format on */

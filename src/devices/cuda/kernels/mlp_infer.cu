/* A whole MLP's forward pass, in f16. */
#include "devices/cuda/kernels/mlp_layers.cuh"

template <int WIDTH>
KW_DEVICE void infer(const kw_mlp_pass &pass) {
    using Values = Signal<WIDTH, KW_MLP_BANDS(false, WIDTH == KW_MLP_WIDE)>;
    const kw_fused_net &net = pass.net;
    const Samples out(pass.out, pass.batch.rows, int(net.layers[net.count - 1].shape.outputs));
    OverflowWatch watch;
    watch.see_parameters(pass);
    Stages stages(pass, net.count);
    each_tile<Values>(pass.batch.rows, [&](int64_t row) {
        go_forward<Values>(
            pass, row, stages, watch, [](const kw_fused_layer &, const Values &) {},
            [&](const Floats &y, int square, int band) {
                out.store(row + band * KW_SQUARE, square, y);
            });
    });
    if (watch.saw_overflow()) pass.batch.ledger->fault = KW_FAULT_OVERFLOW;
}

KW_KERNEL __launch_bounds__(KW_MLP_WARPS(false, false) * KW_WARP, 1)
    kw_mlp_infer_narrow(const __grid_constant__ kw_mlp_pass pass) {
    infer<KW_MLP_NARROW>(pass);
}

KW_KERNEL __launch_bounds__(KW_MLP_WARPS(false, true) * KW_WARP, 1)
    kw_mlp_infer_wide(const __grid_constant__ kw_mlp_pass pass) {
    infer<KW_MLP_WIDE>(pass);
}

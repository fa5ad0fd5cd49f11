/* A whole MLP's forward pass, in f16. */
#include "devices/cuda/kernels/mlp_layers.cuh"

template <int WIDTH>
KW_DEVICE void infer(const kw_mlp_pass &pass) {
    const kw_fused_net &net = pass.net;
    const Samples out(pass.out, pass.batch.rows, int(net.layers[net.count - 1].shape.outputs));
    OverflowWatch watch;
    watch.see_parameters(pass);
    Stages stages(pass, false);
    for (Tile tile; tile.first < pass.batch.rows; tile.advance()) {
        const int64_t row = tile.band();
        go_forward<WIDTH / KW_SQUARE>(
            pass, row, stages, watch, [](const kw_fused_layer &, const auto &) {},
            [&](const auto &y) { out.store(row, y); });
    }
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

#include "loss_plot.h"

#include <math.h>
#include <stdlib.h>

#include "chart.h"

static double loss_of(const epoch_losses *losses, int curve) {
    return curve ? losses->validation : losses->training;
}

outcome plot_losses(const epoch_losses *losses, int64_t first, int64_t count, kw_output *file) {
    static const char *const names[] = {"training", "validation"};
    axis epochs = axis_named("epoch"), heights = axis_named("loss");
    for (int64_t i = 0; i < count; i++) {
        stretch_axis(&epochs, (double)(first + i));
        stretch_axis(&heights, losses[i].training);
        stretch_axis(&heights, losses[i].validation);
    }
    chart plot;
    if (create_chart(&plot, "loss by epoch", epochs, heights)) return FAILURE;
    for (int curve = 0; curve < COUNT_OF(names); curve++) {
        const colour ink = series_colour(curve);
        position last = {NAN, NAN};
        for (int64_t i = 0; i < count; i++) {
            if (!isfinite(loss_of(&losses[i], curve))) continue;
            const position here = place_on(&plot, (double)(first + i), loss_of(&losses[i], curve));
            if (!isnan(last.x)) draw_line(&plot.picture, last, here, 2.5, ink, 1);
            draw_line(&plot.picture, here, here, 6, ink, 1);
            last = here;
        }
        const position key = {(double)plot.picture.width - 60, 36 + 24.0 * curve};
        if (!isnan(last.x)) draw_text(&plot.picture, key, FROM_RIGHT, names[curve], ink);
    }
    const outcome result = write_picture(file, &plot.picture);
    free(plot.picture.pixels);
    return result;
}

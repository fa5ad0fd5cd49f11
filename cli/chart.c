#include "chart.h"

#include <float.h>
#include <math.h>
#include <stdio.h>

enum { WIDTH = 1100, HEIGHT = 860, LEFT = 150, RIGHT = WIDTH - 50, TOP = 80, BOTTOM = HEIGHT - 80 };
enum { INK = 0x303030, GRID = 0xE4E4E4, MOST_STEPS = 8 };

axis axis_named(const char *name) {
    return (axis){name, INFINITY, -INFINITY};
}

void stretch_axis(axis *self, double value) {
    if (!isfinite(value)) return;
    self->low = fmin(self->low, value);
    self->high = fmax(self->high, value);
}

/* Leaves room round the values, and enough length for ticks that f64 can tell apart. */
static axis with_margins(axis self) {
    if (self.low > self.high) self.low = self.high = 0;
    const double size = fmax(fabs(self.low), fabs(self.high)), length = self.high - self.low;
    const double margin =
        length > 0 ? fmax(length / 25, size * 1e-12 + DBL_MIN * 100) : fmax(size / 10, 1);
    return (axis){self.name, self.low - margin, self.high + margin};
}

position place_on(const chart *self, double x, double y) {
    return (position){LEFT + (x - self->x.low) / (self->x.high - self->x.low) * (RIGHT - LEFT),
                      BOTTOM - (y - self->y.low) / (self->y.high - self->y.low) * (BOTTOM - TOP)};
}

/* 1, 2 or 5 times a power of ten. */
static double tick_step(axis along) {
    const double least = (along.high - along.low) / MOST_STEPS;
    const double power = pow(10, floor(log10(least)));
    return power * (least <= 2 * power ? 2 : least <= 5 * power ? 5 : 10);
}

static void draw_ticks(chart *self, bool across) {
    const axis along = across ? self->x : self->y;
    const double step = tick_step(along), size = fmax(fabs(along.low), fabs(along.high));
    const int digits = (int)fmax(6, ceil(log10(size / step)) + 1);
    for (int64_t tick = (int64_t)ceil(along.low / step); (double)tick * step <= along.high;
         tick++) {
        const double value = (double)tick * step;
        char text[32];
        (void)snprintf(text, sizeof text, "%.*g", digits, value);
        if (across) {
            const double x = floor(place_on(self, value, self->y.low).x) + 0.5;
            draw_line(&self->picture, (position){x, TOP}, (position){x, BOTTOM}, 1, GRID, 1);
            draw_text(&self->picture, (position){x, BOTTOM + 20}, CENTRED, text, INK);
        } else {
            const double y = floor(place_on(self, self->x.low, value).y) + 0.5;
            draw_line(&self->picture, (position){LEFT, y}, (position){RIGHT, y}, 1, GRID, 1);
            draw_text(&self->picture, (position){LEFT - 12, y}, FROM_RIGHT, text, INK);
        }
    }
}

outcome create_chart(chart *self, const char *title, axis x, axis y) {
    *self = (chart){.x = with_margins(x), .y = with_margins(y)};
    canvas *picture = &self->picture;
    if (create_canvas(picture, WIDTH, HEIGHT, WHITE)) return FAILURE;
    draw_ticks(self, true);
    draw_ticks(self, false);
    const position origin = {LEFT + 0.5, BOTTOM + 0.5};
    draw_line(picture, origin, (position){origin.x, TOP}, 1, INK, 1);
    draw_line(picture, origin, (position){RIGHT, origin.y}, 1, INK, 1);
    draw_text(picture, (position){(LEFT + RIGHT) / 2.0, 28}, CENTRED, title, BLACK);
    draw_text(picture, (position){(LEFT + RIGHT) / 2.0, BOTTOM + 52}, CENTRED, x.name, INK);
    draw_text(picture, (position){LEFT / 2.0, TOP - 20}, FROM_LEFT, y.name, INK);
    return SUCCESS;
}

/* Steps round the hues by the golden angle, at three levels of lightness. */
colour series_colour(int64_t number) {
    const double turn = 2 * acos(-1), hue = 0.58 + (double)number * 0.381966;
    const double lightness = (const double[]){125, 160, 95}[number % 3];
    colour mixed = 0;
    for (int channel = 0; channel < 3; channel++)
        mixed = mixed << 8 | (colour)(lightness + 90 * cos(turn * (hue - channel / 3.0)));
    return mixed;
}

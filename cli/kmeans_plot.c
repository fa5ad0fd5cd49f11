#include "kmeans_plot.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "chart.h"
#include "samples.h"

/* ---- Centres as images ---- */

enum {
    LEAST_IMAGE_SIDE = 4,
    SHEET_SIDE = 1200,
    MOST_SHEET_SIDE = 4096,
    GUTTER = 2,
    SHEET = 0x707880
};

typedef struct image_form {
    int64_t height, width, channels;
    int64_t pixel_step, channel_step; /* in values */
} image_form;

static bool is_channels(int64_t extent) {
    return extent == 1 || extent == 3;
}

/* Points of (height, width), with any channels first or last. No channels: they are not images. */
static image_form form_of(const input *points) {
    const int32_t rank = points->rank;
    const int64_t *shape = points->shape;
    image_form form = {0};
    if (rank == 3)
        form = (image_form){shape[1], shape[2], 1, 1, 0};
    else if (rank == 4 && is_channels(shape[3]))
        form = (image_form){shape[1], shape[2], shape[3], shape[3], 1};
    else if (rank == 4 && is_channels(shape[1]))
        form = (image_form){shape[2], shape[3], shape[1], 1, shape[2] * shape[3]};
    return form.height < LEAST_IMAGE_SIDE || form.width < LEAST_IMAGE_SIDE ? (image_form){0} : form;
}

typedef struct cluster {
    int64_t size, number;
} cluster;

static int largest_first(const void *first, const void *second) {
    const cluster *a = first, *b = second;
    if (a->size != b->size) return a->size > b->size ? -1 : 1;
    return a->number < b->number ? -1 : 1;
}

static colour pixel_of(const double *values, image_form form, axis levels) {
    colour mixed = 0;
    for (int64_t channel = 0; channel < 3; channel++) {
        const double value = values[channel % form.channels * form.channel_step] - levels.low;
        mixed = mixed << 8 |
                (value > 0 ? (colour)lround(255 * (value / (levels.high - levels.low))) : 0);
    }
    return mixed;
}

/* A sheet of about equal sides, with as many of the largest clusters as fit. */
static outcome draw_images(canvas *sheet, image_form form, const clustering *found,
                           const cluster *order) {
    const double area = (double)(form.width + GUTTER) * (double)(form.height + GUTTER);
    const double room = fmax(1, MOST_SHEET_SIDE * (double)MOST_SHEET_SIDE / area);
    const int64_t count = (int64_t)fmin((double)found->k, room);
    const double side = sqrt((double)count * area);
    const int64_t across =
        (int64_t)fmin((double)count, ceil(side / (double)(form.width + GUTTER) - 1e-9));
    const int64_t zoom = (int64_t)fmax(1, SHEET_SIDE / fmax(side, 150));
    const int64_t width = zoom * form.width, height = zoom * form.height;
    if (create_canvas(sheet, GUTTER + across * (width + GUTTER),
                      GUTTER + (count + across - 1) / across * (height + GUTTER), SHEET))
        return FAILURE;
    if (count < found->k) note("the plot shows the %" PRId64 " largest clusters", count);

    const int64_t columns = form.width * form.height * form.channels;
    axis levels = axis_named("");
    for (int64_t i = 0; i < found->k * columns; i++)
        stretch_axis(&levels, found->centres[i]);
    for (int64_t i = 0; i < count; i++) {
        const double *centre = found->centres + order[i].number * columns;
        const int64_t left = GUTTER + i % across * (width + GUTTER);
        const int64_t top = GUTTER + i / across * (height + GUTTER);
        for (int64_t y = 0; y < height; y++)
            for (int64_t x = 0; x < width; x++) {
                const int64_t pixel = y / zoom * form.width + x / zoom;
                paint(sheet, left + x, top + y,
                      pixel_of(centre + pixel * form.pixel_step, form, levels), 1);
            }
    }
    return SUCCESS;
}

static outcome plot_images(canvas *sheet, const input *points, const clustering *found) {
    cluster *order = allocate(found->k, 1, sizeof *order);
    if (!order) return FAILURE;
    for (int64_t j = 0; j < found->k; j++)
        order[j].number = j;
    for (int64_t i = 0; i < points->rows; i++)
        order[found->labels[i]].size++;
    qsort(order, (size_t)found->k, sizeof *order, largest_first);
    const outcome result = draw_images(sheet, form_of(points), found, order);
    free(order);
    return result;
}

/* ---- A scatter plot ---- */

enum { MOST_DOTS = 50000, MOST_VALUES = 1 << 22, POWER_STEPS = 30 };

/* Evenly spaced points, and the plane on which they are seen. */
typedef struct scatter {
    int64_t count, columns, step;
    double *values;      /* (count, columns) */
    double *origin;      /* a row */
    double *across, *up; /* a row each, and a spare one */
} scatter;

static double dot(const double *a, const double *b, int64_t count) {
    double sum = 0;
    for (int64_t c = 0; c < count; c++)
        sum += a[c] * b[c];
    return sum;
}

/* Zero stays zero. */
static void normalise(double *row, int64_t count) {
    double largest = 0;
    for (int64_t c = 0; c < count; c++)
        largest = fmax(largest, fabs(row[c]));
    for (int64_t c = 0; c < count && largest > 0; c++)
        row[c] /= largest;
    const double length = sqrt(dot(row, row, count));
    for (int64_t c = 0; c < count && length > 0; c++)
        row[c] /= length;
}

static double coordinate(const scatter *self, const double *row, const double *direction) {
    double sum = 0;
    for (int64_t c = 0; c < self->columns; c++)
        sum += (row[c] - self->origin[c]) * direction[c];
    return sum;
}

/* The direction of the most variance, at right angles to `taken` if that is not NULL. */
static void find_direction(const scatter *self, double *direction, const double *taken) {
    const int64_t d = self->columns;
    double *next = self->up + d;
    for (int64_t c = 0; c < d; c++)
        next[c] = sample_value(SAMPLE_CLOUD, 0, taken != NULL, c);
    for (int step = 0;; step++) {
        const double overlap = taken ? dot(next, taken, d) : 0;
        for (int64_t c = 0; c < d; c++)
            direction[c] = next[c] - (taken ? overlap * taken[c] : 0);
        normalise(direction, d);
        if (step == POWER_STEPS) return;
        memset(next, 0, (size_t)d * sizeof *next);
        for (const double *row = self->values; row < self->values + self->count * d; row += d) {
            const double weight = coordinate(self, row, direction);
            for (int64_t c = 0; c < d; c++)
                next[c] += weight * (row[c] - self->origin[c]);
        }
    }
}

static void choose_plane(scatter *self) {
    const int64_t d = self->columns;
    if (d <= 2) {
        self->across[0] = 1;
        self->up[d - 1] = 1;
        return;
    }
    for (int64_t i = 0; i < self->count * d; i++)
        self->origin[i % d] += self->values[i] / (double)self->count;
    find_direction(self, self->across, NULL);
    find_direction(self, self->up, self->across);
}

static outcome read_sample(kw_context *context, const input *points, scatter *self) {
    const int64_t d = points->columns;
    const int64_t most = (int64_t)fmin(MOST_DOTS, fmax(100, MOST_VALUES / (double)d));
    const int64_t step = (points->rows + most - 1) / most, count = (points->rows + step - 1) / step;
    *self = (scatter){count, d, step, allocate(count + 4, d, sizeof(double)), NULL, NULL, NULL};
    if (!self->values) return FAILURE;
    self->origin = self->values + count * d;
    self->across = self->origin + d;
    self->up = self->across + d;

    kw_array *sample = NULL;
    const int64_t strides[] = {step * kw_table_stride(points->table, 0), 1};
    kw_status status =
        wrap_table(context, points->table, 0, 2, (int64_t[]){count, d}, strides, &sample);
    if (!status) status = kw_array_read(sample, KW_F64, self->values, count * d);
    kw_array_destroy(sample);
    return check(context, status);
}

/* Points of one column are drawn against their cluster's number. */
static position seen_at(const scatter *self, const double *row, int64_t label) {
    return (position){coordinate(self, row, self->across),
                      self->columns == 1 ? (double)label : coordinate(self, row, self->up)};
}

static void name_axis(const input *points, int64_t column, char *name, int64_t size) {
    kw_table_name(points->table, column, name, size);
    if (points->columns > 2)
        (void)snprintf(name, (size_t)size, "principal component %" PRId64, column + 1);
    else if (column >= points->columns)
        (void)snprintf(name, (size_t)size, "cluster");
    else if (!*name)
        (void)snprintf(name, (size_t)size, "column %" PRId64, column + 1);
}

static void draw_dot(chart *plot, position values, double width, colour ink, double opacity) {
    const position at = place_on(plot, values.x, values.y);
    draw_line(&plot->picture, at, at, width, ink, opacity);
}

static outcome draw_scatter(chart *plot, const scatter *self, const input *points,
                            const clustering *found) {
    const int64_t d = self->columns;
    char title[96], names[2][64];
    (void)snprintf(title, sizeof title, "%" PRId64 " clusters of %" PRId64 " points%s", found->k,
                   points->rows, self->step > 1 ? " (a sample)" : "");
    name_axis(points, 0, names[0], sizeof names[0]);
    name_axis(points, 1, names[1], sizeof names[1]);
    axis x = axis_named(names[0]), y = axis_named(names[1]);
    for (int64_t i = -found->k; i < self->count; i++) { /* the centres, then the points */
        const position at =
            i < 0 ? seen_at(self, found->centres + (i + found->k) * d, i + found->k)
                  : seen_at(self, self->values + i * d, found->labels[i * self->step]);
        stretch_axis(&x, at.x);
        stretch_axis(&y, at.y);
    }
    if (create_chart(plot, title, x, y)) return FAILURE;

    const double dot_width = fmin(8, 2 + 150 / sqrt((double)self->count));
    for (int64_t i = 0; i < self->count; i++) {
        const int64_t label = found->labels[i * self->step];
        draw_dot(plot, seen_at(self, self->values + i * d, label), dot_width, series_colour(label),
                 0.7);
    }
    const double width = fmin(16, 3 + 100 / sqrt((double)found->k));
    for (int64_t j = 0; j < found->k; j++) {
        const position at = seen_at(self, found->centres + j * d, j);
        draw_dot(plot, at, width, BLACK, 1);
        draw_dot(plot, at, width * 0.75, WHITE, 1);
        draw_dot(plot, at, width * 0.5, series_colour(j), 1);
    }
    return SUCCESS;
}

static outcome plot_scatter(kw_context *context, chart *plot, const input *points,
                            const clustering *found) {
    scatter sample = {0};
    outcome result = read_sample(context, points, &sample);
    if (!result) {
        for (int64_t i = 0; i < sample.count && found->by_direction; i++)
            normalise(sample.values + i * sample.columns, sample.columns);
        choose_plane(&sample);
        result = draw_scatter(plot, &sample, points, found);
    }
    free(sample.values);
    return result;
}

outcome plot_clustering(kw_context *context, const input *points, const clustering *found,
                        kw_output *file) {
    chart plot = {0};
    outcome result = form_of(points).channels ? plot_images(&plot.picture, points, found)
                                              : plot_scatter(context, &plot, points, found);
    if (!result) result = write_picture(file, &plot.picture);
    free(plot.picture.pixels);
    return result;
}

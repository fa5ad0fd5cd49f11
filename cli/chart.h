/* A canvas with two linear axes, for scatter plots and curves. */
#ifndef KW_CLI_CHART_H
#define KW_CLI_CHART_H

#include "canvas.h"

/* Start with `axis_named`, and show it the values that must fit. */
typedef struct axis {
    const char *name;
    double low, high;
} axis;

axis axis_named(const char *name);

/* Passes over a value that is not finite. */
void stretch_axis(axis *self, double value);

typedef struct chart {
    canvas picture;
    axis x, y;
} chart;

/* Draws the title, the axes and their grid. The caller frees the picture's pixels. */
outcome create_chart(chart *self, const char *title, axis x, axis y);

/* Where a pair of values lies on the picture. */
position place_on(const chart *self, double x, double y);

/* Colours that are far apart for numbers that are close. */
colour series_colour(int64_t number);

#endif

/* A picture in memory, with smooth shapes and lettering, that can be saved as PNG. Coordinates are
 * in pixels, from the top left corner; whatever falls outside is cut off. */
#ifndef KW_CLI_CANVAS_H
#define KW_CLI_CANVAS_H

#include "output.h"

typedef uint32_t colour; /* 0xRRGGBB */
enum { BLACK = 0x000000, WHITE = 0xFFFFFF };

typedef struct position {
    double x, y;
} position;

typedef struct canvas {
    int64_t width, height;
    uint8_t *pixels; /* (height, width, 3); the caller frees it */
} canvas;

outcome create_canvas(canvas *self, int64_t width, int64_t height, colour ground);

/* Covers a share of one pixel, from 0 to 1. */
void paint(canvas *self, int64_t x, int64_t y, colour ink, double share);

/* With round ends, so a line from a position to itself is a dot. Positions must be finite. */
void draw_line(canvas *self, position from, position to, double width, colour ink, double opacity);

typedef enum { FROM_LEFT, CENTRED, FROM_RIGHT } alignment;

/* Capitals and digits, centred on `at.y`. Signs that it lacks are left blank. */
void draw_text(canvas *self, position at, alignment align, const char *text, colour ink);

/* As open_output. `path` must end in ".png", or be "-". */
outcome open_picture(outputs *all, const char *path, kw_output **file);
outcome write_picture(kw_output *file, const canvas *picture);

#endif

#include "canvas.h"

#include <ctype.h>
#include <math.h>
#include <png.h>
#include <stdlib.h>
#include <string.h>

#include "system.h"

outcome create_canvas(canvas *self, int64_t width, int64_t height, colour ground) {
    *self = (canvas){width, height, allocate(height, width, 3)};
    for (int64_t i = 0; self->pixels && i < width * height; i++)
        paint(self, i % width, i / width, ground, 1);
    return self->pixels ? SUCCESS : FAILURE;
}

void paint(canvas *self, int64_t x, int64_t y, colour ink, double share) {
    if (x < 0 || x >= self->width || y < 0 || y >= self->height) return;
    uint8_t *pixel = self->pixels + 3 * (y * self->width + x);
    for (int i = 0; i < 3; i++) {
        const int level = (int)(ink >> (16 - 8 * i) & 0xFF);
        pixel[i] = (uint8_t)(pixel[i] + (level - pixel[i]) * share + 0.5);
    }
}

static double clamp(double value, double low, double high) {
    return fmin(fmax(value, low), high);
}

void draw_line(canvas *self, position from, position to, double width, colour ink, double opacity) {
    const double reach = width / 2 + 0.5, dx = to.x - from.x, dy = to.y - from.y;
    const double squares = fmax(dx * dx + dy * dy, 1e-9);
    const int64_t left = (int64_t)clamp(fmin(from.x, to.x) - reach, 0, (double)self->width);
    const int64_t right = (int64_t)clamp(fmax(from.x, to.x) + reach, 0, (double)self->width);
    const int64_t top = (int64_t)clamp(fmin(from.y, to.y) - reach, 0, (double)self->height);
    const int64_t bottom = (int64_t)clamp(fmax(from.y, to.y) + reach, 0, (double)self->height);
    for (int64_t row = top; row <= bottom; row++)
        for (int64_t column = left; column <= right; column++) {
            const double x = (double)column + 0.5 - from.x, y = (double)row + 0.5 - from.y;
            const double along = clamp((x * dx + y * dy) / squares, 0, 1);
            const double inside = reach - hypot(x - along * dx, y - along * dy);
            if (inside > 0) paint(self, column, row, ink, opacity * fmin(inside, 1));
        }
}

/* ---- Lettering ---- */

enum { UNIT = 2, GLYPH_WIDTH = 4 * UNIT, GLYPH_HEIGHT = 6 * UNIT, ADVANCE = GLYPH_WIDTH + 4 };

/* Strokes, between spaces. Each corner is two digits: x from 0 to 4, and y from 0 up to 6. */
// clang-format off
static const char *const GLYPHS[128] = {
    ['0'] = "100105163645413010", ['1'] = "152620 1030", ['2'] = "05163645440040",
    ['3'] = "05163645443323 334241301001", ['4'] = "30360242", ['5'] = "460604344341301001",
    ['6'] = "36160501103041423303", ['7'] = "064610", ['8'] = "13040516364544331302011030414233",
    ['9'] = "10304145361605041343", ['A'] = "002640 1232", ['B'] = "00063645443303 3342413000",
    ['C'] = "4536160501103041", ['D'] = "00063645413000", ['E'] = "46060040 0333",
    ['F'] = "460600 0333", ['G'] = "45361605011030414323", ['H'] = "0006 4046 0343",
    ['I'] = "2026 1030 1636", ['J'] = "4641301001", ['K'] = "0006 461340 0313",
    ['L'] = "060040", ['M'] = "0006234640", ['N'] = "00064046",
    ['O'] = "100105163645413010", ['P'] = "00063645443303", ['Q'] = "100105163645413010 2240",
    ['R'] = "00063645443303 2340", ['S'] = "453616050413334241301001", ['T'] = "2026 0646",
    ['U'] = "060110304146", ['V'] = "062046", ['W'] = "0610243046",
    ['X'] = "0046 0640", ['Y'] = "062346 2320", ['Z'] = "06460040",
    ['.'] = "2020", [','] = "2110", [':'] = "2121 2424", ['-'] = "0343", ['+'] = "0343 2125",
    ['='] = "0242 0444", ['_'] = "0040", ['/'] = "1036", ['%'] = "0046 0505 4141",
    ['('] = "36242230", [')'] = "16242210"};
// clang-format on

static position corner_of(const char *digits, position origin) {
    return (position){origin.x + UNIT * (digits[0] - '0'), origin.y - UNIT * (digits[1] - '0')};
}

void draw_text(canvas *self, position at, alignment align, const char *text, colour ink) {
    const double width = (double)strlen(text) * ADVANCE - (ADVANCE - GLYPH_WIDTH);
    /* Upright and level strokes then fall on whole pixels. */
    const double left = floor(at.x - width * align / 2) + 0.5;
    for (int i = 0; text[i]; i++) {
        const position origin = {left + i * ADVANCE, floor(at.y + GLYPH_HEIGHT / 2.0) + 0.5};
        const int letter = toupper((unsigned char)text[i]);
        const char *corner = letter < COUNT_OF(GLYPHS) ? GLYPHS[letter] : NULL;
        while (corner && corner[2]) {
            const bool lifts = corner[2] == ' ';
            const bool is_dot = corner[0] == corner[2] && corner[1] == corner[3];
            if (!lifts)
                draw_line(self, corner_of(corner, origin), corner_of(corner + 2, origin),
                          is_dot ? 2.4 : 1.3, ink, 1);
            corner += 2 + lifts;
        }
    }
}

/* ---- PNG ---- */

outcome open_picture(outputs *all, const char *path, kw_output **file) {
    const char *extension = strrchr(path, '.');
    if (strcmp(path, "-") != 0 && (!extension || strcasecmp(extension, ".png") != 0))
        return fail("%s: a picture's name must end in .png", path);
    return open_raw_output(all, path, file);
}

outcome write_picture(kw_output *file, const canvas *picture) {
    png_image image = {.version = PNG_IMAGE_VERSION,
                       .width = (png_uint_32)picture->width,
                       .height = (png_uint_32)picture->height,
                       .format = PNG_FORMAT_RGB};
    png_alloc_size_t size = PNG_IMAGE_PNG_SIZE_MAX(image);
    void *bytes = allocate((int64_t)size, 1, 1);
    if (!bytes) return FAILURE;
    const outcome result =
        png_image_write_to_memory(&image, bytes, &size, 0, picture->pixels, 0, NULL)
            ? write_array(file, KW_U8, 1, &(int64_t){(int64_t)size}, bytes)
            : fail("cannot make the picture: %s", image.message);
    free(bytes);
    return result;
}

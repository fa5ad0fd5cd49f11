#include "decimal.h"

#include <float.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

#include "ascii.h"
#include "base/sizes.h"

enum {
    SHORT_DIGITS = 19,     /* fit 64 bits */
    DECIDING_DIGITS = 768, /* no midpoint between two doubles has more */
    MOST_FIVES = 27,       /* 5^27 < 2^63 */
    MOST_EXACT_TENS = 22   /* 10^22 is a double */
};

static const uint64_t fives[MOST_FIVES + 1] = {1,
                                               5,
                                               25,
                                               125,
                                               625,
                                               3125,
                                               15625,
                                               78125,
                                               390625,
                                               1953125,
                                               9765625,
                                               48828125,
                                               244140625,
                                               1220703125,
                                               6103515625,
                                               30517578125,
                                               152587890625,
                                               762939453125,
                                               3814697265625,
                                               19073486328125,
                                               95367431640625,
                                               476837158203125,
                                               2384185791015625,
                                               11920928955078125,
                                               59604644775390625,
                                               298023223876953125,
                                               1490116119384765625,
                                               7450580596923828125};

#if defined(__SIZEOF_INT128__)
__extension__ typedef unsigned __int128 uint128;

static double power_of_two(int exponent) {
    const uint64_t bits = (uint64_t)(1023 + exponent) << 52;
    double power;
    memcpy(&power, &bits, sizeof power);
    return power;
}

/* Multiplies or divides `bits` * 2^twos by 5^places. `bits` has its top bit set before and after,
 * and falls short of the exact result by at most 2^-62 of it. Returns whether it is exact. */
static bool scale_by_fives(uint64_t *bits, int *twos, int places, bool divide) {
    const uint64_t power = fives[places];
    const int width = 64 - __builtin_clzll(power);
    const uint128 wide = divide ? (uint128)*bits << (width - 1) : (uint128)*bits * power;
    const uint64_t kept = (uint64_t)(divide ? wide / power : wide >> width); /* 2^62 or more */
    const int zeros = __builtin_clzll(kept);
    *bits = kept << zeros;
    *twos += (divide ? 1 - width : width) - zeros;
    return wide == (divide ? (uint128)kept * power : (uint128)kept << width);
}

/* digits * 10^exponent in 64 bits, for digits > 0; false if those do not settle how it rounds. */
static bool scale_in_words(uint64_t digits, int exponent, double *value) {
    const int zeros = __builtin_clzll(digits);
    uint64_t bits = digits << zeros;
    int twos = exponent - zeros, doubt = 0; /* the exact result is in [bits, bits + doubt] */
    for (int left = abs(exponent); left > 0; left -= MOST_FIVES)
        if (!scale_by_fives(&bits, &twos, (int)kw_min(left, MOST_FIVES), exponent < 0)) doubt += 5;
    const int to_midpoint = 0x400 - (int)(bits & 0x7FF);
    if ((doubt > 0 && to_midpoint >= 0 && to_midpoint <= doubt) || twos < -1023 || twos > 959)
        return false;
    *value = (double)(int64_t)(bits >> 1 | (bits & 1)) * power_of_two(twos + 1);
    return true;
}
#endif

/* digits * 10^exponent, correctly rounded; false if machine words are not enough. */
static bool scale_quickly(uint64_t digits, int64_t exponent, double *value) {
    const int64_t places = exponent < 0 ? -exponent : exponent;
    if (digits == 0) {
        *value = 0;
        return true;
    }
    if (digits <= 1ULL << 53 && places <= MOST_EXACT_TENS) { /* exact operands, one rounding */
        const double power = (double)(int64_t)fives[places] * (1 << places);
        *value = exponent < 0 ? (double)(int64_t)digits / power : (double)(int64_t)digits * power;
        return true;
    }
#if defined(__SIZEOF_INT128__)
    if (places <= DBL_MAX_10_EXP) return scale_in_words(digits, (int)exponent, value);
#endif
    return false;
}

/* The same for any digits, whose mark is passed over. Without one, strtod ignores the locale. */
static double scale_slowly(const char *begin, const char *end, int64_t exponent) {
    char text[DECIDING_DIGITS + 2 + KW_DECIMAL_SIZE];
    int length = 0;
    bool inexact = false;
    for (const char *at = begin; at < end; at++) {
        if (!kw_is_digit(*at) || (length == 0 && *at == '0')) continue;
        if (length < DECIDING_DIGITS) {
            text[length++] = *at;
        } else {
            inexact |= *at != '0';
            exponent++;
        }
    }
    text[length++] = inexact ? '1' : '0';
    text[length++] = 'e';
    length += kw_decimal_write_integer(text + length, exponent - 1);
    text[length] = '\0';
    return strtod(text, NULL);
}

static const char *take_digits(const char *at, uint64_t *digits) {
    uint64_t sum = *digits; /* may wrap, when there are too many to use it */
    for (; kw_is_digit(*at); at++)
        sum = sum * 10 + (uint64_t)(*at - '0');
    *digits = sum;
    return at;
}

static bool take_sign(const char **at, const char *end) {
    return *at < end && (**at == '-' || **at == '+') && *(*at)++ == '-';
}

static bool read_word(const char *begin, const char *end, double *value) {
    *value = kw_is_word(begin, end, "nan") ? NAN : INFINITY;
    return isnan(*value) || kw_is_word(begin, end, "inf") || kw_is_word(begin, end, "infinity");
}

static bool read_magnitude(const char *begin, const char *end, kw_decimal *number) {
    uint64_t digits = 0;
    int64_t exponent = 0;
    const char *at = take_digits(begin, &digits);
    if (at == end && at > begin && at - begin < SHORT_DIGITS) {
        number->value = (double)(int64_t)digits;
        return true;
    }
    if (at < end && (*at == '.' || (*at == ',' && at > begin && at + 1 < end))) {
        number->mark = at;
        at = take_digits(at + 1, &digits);
        exponent = number->mark + 1 - at;
    }
    const char *digits_end = at;
    int64_t count = at - begin - (number->mark != NULL);
    if (count == 0) return read_word(begin, end, &number->value);
    if (at < end) {
        if (kw_lower(*at++) != 'e') return false;
        const bool negative = take_sign(&at, end);
        const int64_t given = kw_min(kw_take_count(&at), INT64_MAX / 4);
        if (given < 0 || at != end) return false;
        exponent += negative ? -given : given;
    }
    for (at = begin; count > SHORT_DIGITS && (*at == '0' || at == number->mark); at++)
        count -= *at == '0';
    if (count <= SHORT_DIGITS && scale_quickly(digits, exponent, &number->value)) return true;
    number->value = scale_slowly(begin, digits_end, exponent);
    return !isinf(number->value);
}

/* Pixels and labels have a few digits, whose number a loop would mispredict. */
static bool read_small_whole(const char *begin, const char *end, double *value) {
    enum { MOST = 4 };
    const int64_t length = end - begin;
    if (length < 1 || length > MOST) return false;
    uint32_t whole = 0;
    bool are_digits = true;
    for (int64_t place = MOST; place > 0; place--) {
        const uint32_t digit = (uint32_t)(unsigned char)end[-kw_min(place, length)] - '0';
        are_digits &= digit <= 9;
        whole = 10 * whole + digit * (place <= length);
    }
    *value = whole;
    return are_digits;
}

bool kw_decimal_read(const char *begin, const char *end, kw_decimal *number) {
    number->mark = NULL;
    if (read_small_whole(begin, end, &number->value)) return true;
    const bool negative = take_sign(&begin, end);
    if (!read_magnitude(begin, end, number)) return false;
    number->value = copysign(number->value, negative ? -1 : 1);
    return true;
}

int kw_decimal_write_integer(char text[KW_DECIMAL_SIZE], int64_t value) {
    char reversed[SHORT_DIGITS];
    int count = 0, length = 0;
    uint64_t rest = value < 0 ? -(uint64_t)value : (uint64_t)value;
    do {
        reversed[count++] = (char)('0' + rest % 10);
        rest /= 10;
    } while (rest > 0);
    if (value < 0) text[length++] = '-';
    while (count > 0)
        text[length++] = reversed[--count];
    return length;
}

/* Rounds a positive, finite value to `count` <= 17 digits, times 10^exponent. */
static uint64_t round_to_digits(double value, int count, int *exponent) {
#if defined(__SIZEOF_INT128__)
    if (value >= 1e-10 && value < 1e14) { /* value * 10^places is then exact in 128 bits */
        int twos;
        const uint64_t significand = (uint64_t)(frexp(value, &twos) * 0x1p53);
        const uint64_t too_many = fives[count] * (uint64_t)(1 << count);
        /* The estimate of log10(value) is right, or one too low. */
        for (int places = count - 1 - (int)floor((twos - 1) * 0.30103); places >= 0; places--) {
            const int shift = 53 - twos - places;
            const uint128 product = (uint128)significand * fives[places];
            const uint64_t digits = (uint64_t)(((product >> (shift - 1)) + 1) >> 1);
            *exponent = -places;
            if (digits <= too_many) return digits;
        }
    }
#endif
    char text[2 * KW_DECIMAL_SIZE];
    (void)snprintf(text, sizeof text, "%.*e", count - 1, value);
    const char *mark = strrchr(text, 'e');
    uint64_t digits = (uint64_t)(text[0] - '0');
    (void)take_digits(mark - (count - 1), &digits); /* past the locale's decimal point */
    *exponent = (int)strtol(mark + 1, NULL, 10) - (count - 1);
    return digits;
}

/* Lays out `count` digits times 10^exponent, with an exponent only where Python would use one. */
static int lay_out(char *text, const char *digits, int count, int exponent) {
    const int leading = count + exponent; /* digits before the point */
    const bool plain = leading > -4 && leading <= 16;
    const int point = plain ? leading : 1;
    int length = 0;
    for (int i = point > 0 ? 0 : point - 1; i < count || i < point; i++) {
        if (i == point) text[length++] = '.';
        text[length++] = (char)(i >= 0 && i < count ? digits[i] : '0');
    }
    if (plain) return length;
    return length + snprintf(text + length, sizeof "e-324", "e%d", (leading - 1) % 1000);
}

int kw_decimal_write(char text[KW_DECIMAL_SIZE], double value) {
    if (isnan(value) || isinf(value) || (value == 0 && signbit(value)))
        return snprintf(text, KW_DECIMAL_SIZE, "%s",
                        isnan(value) ? "nan"
                        : value == 0 ? "-0"
                        : value < 0  ? "-inf"
                                     : "inf");
    const double magnitude = fabs(value);
    if (magnitude <= 0x1p53 && value == (double)(int64_t)value)
        return kw_decimal_write_integer(text, (int64_t)value);

    char figures[KW_DECIMAL_SIZE];
    uint64_t digits = 0;
    int exponent = 0;
    for (int count = 15; count <= 17; count++) {
        digits = round_to_digits(magnitude, count, &exponent);
        if (count == 17) break;
        double back;
        if (!scale_quickly(digits, exponent, &back))
            back = scale_slowly(
                figures, figures + kw_decimal_write_integer(figures, (int64_t)digits), exponent);
        if (back == magnitude) break;
    }
    for (; digits > 0 && digits % 10 == 0; digits /= 10)
        exponent++;
    const int sign = value < 0;
    text[0] = '-';
    const int count = kw_decimal_write_integer(figures, (int64_t)digits);
    return sign + lay_out(text + sign, figures, count, exponent);
}

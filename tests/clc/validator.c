/* validator.exe DXCOMPILER.DLL: has Microsoft's validator judge DXIL containers. It runs under
 * Wine.
 *
 * It reads a size and that many bytes, and answers with a size and a complaint, which is empty if
 * the container is valid and its signature is the one that the validator would give it. */
#include <fcntl.h>
#include <io.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <windows.h>

/* A COM object, whose methods are called by their positions in dxcapi.h. */
typedef struct object {
    void (**methods)(void);
} object;

#define METHOD(self, index, result, ...) ((result(WINAPI *)(__VA_ARGS__))(self)->methods[index])

enum {
    RELEASE = 2,
    GET_POINTER = 3,
    GET_SIZE = 4,
    PIN_BLOB = 6,
    VALIDATE = 3,
    GET_STATUS = 3,
    GET_ERRORS = 5
};
enum { SIGN_IN_PLACE = 1, DIGEST_START = 4, DIGEST_BYTES = 16 };

static const GUID LIBRARY_CLASS = {
    0x6245d6af, 0x66e0, 0x48fd, {0x80, 0xb4, 0x4d, 0x27, 0x17, 0x96, 0x74, 0x8c}};
static const GUID LIBRARY = {
    0xe5204dc7, 0xd18c, 0x4c3c, {0xbd, 0xfb, 0x85, 0x16, 0x73, 0x98, 0x0f, 0xe7}};
static const GUID VALIDATOR_CLASS = {
    0x8ca3e215, 0xf728, 0x4cf3, {0x8c, 0xdd, 0x88, 0xaf, 0x91, 0x75, 0x87, 0xa1}};
static const GUID VALIDATOR = {
    0xa6e82bd2, 0x1fd7, 0x4826, {0x98, 0x11, 0x28, 0x57, 0xe7, 0x97, 0xf4, 0x9a}};

static void answer(const char *text, size_t length) {
    const uint32_t size = (uint32_t)length;
    if (fwrite(&size, 4, 1, stdout) != 1 || fwrite(text, 1, size, stdout) != size || fflush(stdout))
        exit(1);
}

static void judge(object *library, object *validator, char *code, uint32_t size) {
    char digest[DIGEST_BYTES];
    memcpy(digest, code + DIGEST_START, sizeof digest);
    memset(code + DIGEST_START, 0, sizeof digest);
    object *blob, *result, *errors;
    HRESULT status = E_FAIL;
    if (METHOD(library, PIN_BLOB, HRESULT, object *, void *, uint32_t, uint32_t,
               object **)(library, code, size, 0, &blob) ||
        METHOD(validator, VALIDATE, HRESULT, object *, object *, uint32_t,
               object **)(validator, blob, SIGN_IN_PLACE, &result)) {
        answer("it cannot be read", strlen("it cannot be read"));
        return;
    }
    METHOD(result, GET_STATUS, HRESULT, object *, HRESULT *)(result, &status);
    if (status != S_OK) {
        if (METHOD(result, GET_ERRORS, HRESULT, object *, object **)(result, &errors)) exit(1);
        const size_t length = METHOD(errors, GET_SIZE, size_t, object *)(errors);
        answer(length ? METHOD(errors, GET_POINTER, char *, object *)(errors) : "?",
               length ? length : 1);
    } else {
        const char *complaint =
            memcmp(digest, code + DIGEST_START, sizeof digest) ? "wrong signature" : "";
        answer(complaint, strlen(complaint));
    }
    METHOD(result, RELEASE, ULONG, object *)(result);
    METHOD(blob, RELEASE, ULONG, object *)(blob);
}

int main(int count, char **values) {
    typedef HRESULT(WINAPI * creator)(const GUID *, const GUID *, object **);
    HMODULE dll = count == 2 ? LoadLibraryA(values[1]) : NULL;
    const creator create =
        dll ? (creator)(void (*)(void))GetProcAddress(dll, "DxcCreateInstance") : NULL;
    object *library, *validator;
    if (!create || create(&LIBRARY_CLASS, &LIBRARY, &library) ||
        create(&VALIDATOR_CLASS, &VALIDATOR, &validator))
        return 1;
    _setmode(0, _O_BINARY);
    _setmode(1, _O_BINARY);
    for (uint32_t size; fread(&size, 4, 1, stdin) == 1;) {
        char *code = malloc(size);
        if (!code || size < DIGEST_START + DIGEST_BYTES || fread(code, 1, size, stdin) != size)
            return 1;
        judge(library, validator, code, size);
        free(code);
    }
    return 0;
}

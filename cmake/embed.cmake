# cmake -DINPUT=file -DOUTPUT=file.c -DNAME=symbol -P embed.cmake writes a file's bytes as a C array,
# with a zero after them, and their count as symbol_size.
file(READ ${INPUT} bytes HEX)
file(SIZE ${INPUT} size)
string(REPEAT "." 64 line)
string(REGEX REPLACE "(${line})" "\\1\n" bytes "${bytes}")
string(REGEX REPLACE "([0-9a-f][0-9a-f])" "0x\\1," bytes "${bytes}")
file(WRITE ${OUTPUT} "_Alignas(16) const unsigned char ${NAME}[] = {\n${bytes}0\n};\n"
                     "const long long ${NAME}_size = ${size};\n")

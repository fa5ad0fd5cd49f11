cmake --install "$BUILD" --prefix prefix >/dev/null
PKG_CONFIG_PATH=$(dirname "$(find "$PWD/prefix" -name kernweld.pc)")
export PKG_CONFIG_PATH
printf '#include <kernweld.h>\nint main(void) { return !kw_version(); }\n' >program.c

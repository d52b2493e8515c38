# Added by sparkpack: name the folder where the environment lies now.
def _relocate(variables: "dict[str, object]") -> None:
    import sys

    for name, value in variables.items():
        if isinstance(value, str):
            variables[name] = value.replace("/proc/self/fd/97", sys.base_prefix)


_relocate(globals()["build_time_vars"])

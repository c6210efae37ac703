# 200 identities and all four morph methods, on a laptop.
# These are the defaults: `synmorph build OUT --dry-run --json` prints every setting.

# 200 identities and every morph method, on a laptop.
# These are the defaults: `synmorph build OUT --dry-run --json` prints every setting.

# The tests make traces with the builder too.
builder_sources = files('builder.c')

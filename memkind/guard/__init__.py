"""Sends an unedited program's HIP copies through memkind.h. The C code is in `native`."""

include "include/memkind.pxd"

/* What the planner passes to a kernel. Pairs are indexed by side: the destination, then the source. */
#ifndef MEMKIND_KERNEL_ARGUMENTS_H
#define MEMKIND_KERNEL_ARGUMENTS_H

enum {
    KERNEL_LANES = 256,
    KERNEL_BATCH = 4,         /* items that a lane copies without a tile, or fills */
    KERNEL_BATCH_BYTES = 16,  /* or fewer items, if they are wide */
    KERNEL_AXES = 32,         /* enough for 2^30 items, the most of one launch */
    KERNEL_PARTS = 8,         /* layouts that can share a launch, and its axes */
    TILE_BYTES = 16384 + 512, /* with room to make a tile's pitch odd */
    TILE_WORD = 4,            /* narrower items travel in words of this size if they are aligned */
    STAND_IN_BIT = 61,        /* marks an address that stands in for one in a block of a table */
    BLOCK_BITS = 42,          /* of such an address; those above them are the number of the block */
    MOST_BLOCKS = 1 << (STAND_IN_BIT - BLOCK_BITS),
    CYCLE_BYTES = 16,         /* a fill's value repeats after this many */
    LISTED_BLOCKS = 204       /* fill the 4096 bytes that CUDA allows for a kernel's arguments */
};

/* For n below 2^31, n / d is the high half of 2 * n * magic, shifted right. AMD's GPUs cannot divide. */
typedef struct {
    unsigned magic, shift;
} Divisor;

/* One of the nested axes that an index counts through. Each step of it adds `jump` to the addresses, on top
 * of what the inner axes add. */
typedef struct {
    long long jump[2];
    Divisor inner_length;
} KernelAxis;

/* One of a tile's two axes: the one along which a side's items lie closest. */
typedef struct {
    long long stride[2];
    unsigned length, place_step; /* of a tile; in items of the group's shared memory */
    unsigned tiles, last_start;  /* the last tile ends where the axis does, so it may repeat some items */
    Divisor by_tiles;
} TileAxis;

/* How the lanes cover a tile on one side, where it consists of runs along that side's own axis. Together they
 * take `runs` pieces of `length` items. Then they all advance, along the runs or else across them. */
typedef struct {
    unsigned length, runs, along_runs;
    Divisor by_length;
} TileWalk;

/* One layout. The second index of a group says which it copies. */
typedef struct {
    long long start[2];
    unsigned items, first_axis, end_axis;
} KernelPart;

typedef struct {
    long long shifts; /* 0, or the address of a pair for each block, from its stand-ins to its addresses */
    KernelPart parts[KERNEL_PARTS];
    TileAxis tile[2];
    TileWalk walk[2];
    KernelAxis axes[KERNEL_AXES];
} KernelArguments;

/* Blocks whose addresses travel with the launch, so that it needs no table. The second index of a group says
 * which it copies. They are contiguous and of any sizes, or else they have one shape. */
typedef struct {
    unsigned groups;                /* for each block */
    unsigned axis_count, nbytes;    /* of the shape, or 0. Its axes count bytes */
    unsigned widest_word;           /* that its rows and strides allow */
    long long starts[LISTED_BLOCKS][2];
    union {
        unsigned sizes[LISTED_BLOCKS];
        KernelAxis axes[KERNEL_AXES];
    };
} ListArguments;

/* A fill. The byte at an address is the one in `cycle` that the address's low bits select. The fields lie
 * together, since each cache line of arguments that a small launch reads adds to its time. */
typedef struct {
    unsigned long long cycle[2];
    long long start;
    long long low, high;              /* of a dense fill, whose words leave out its unaligned ends; or 0 */
    unsigned word, words, axis_count; /* its axes count words */
    KernelAxis axes[KERNEL_AXES];
} FillArguments;

#endif

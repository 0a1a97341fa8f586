// The copy kernels, for HIP and CUDA. They are compiled after arguments.h, and with no other header.

#ifdef __CUDACC_RTC__
#define KERNEL extern "C" __global__ void __launch_bounds__(KERNEL_LANES)
#define ON_GPU __device__ __forceinline__
#define SHARED __shared__
#define LANE threadIdx.x
#define GROUP blockIdx.x
#define PART blockIdx.y
typedef uint4 Bytes16;

ON_GPU unsigned high_half(unsigned a, unsigned b) { return __umulhi(a, b); }
ON_GPU void wait_for_group() { __syncthreads(); }

template <class T>
ON_GPU T& at(long long address) {
    return *(T*)__cvta_global_to_generic(address);
}
#else
#define KERNEL \
    extern "C" __attribute__((global, amdgpu_flat_work_group_size(KERNEL_LANES, KERNEL_LANES))) void
#define ON_GPU static inline __attribute__((device, always_inline))
#define SHARED __attribute__((shared))
#define LANE __builtin_amdgcn_workitem_id_x()
#define GROUP __builtin_amdgcn_workgroup_id_x()
#define PART __builtin_amdgcn_workgroup_id_y()
typedef unsigned Bytes16 __attribute__((ext_vector_type(4)));

ON_GPU unsigned high_half(unsigned a, unsigned b) { return unsigned((unsigned long long)a * b >> 32); }

ON_GPU void wait_for_group() {
    __builtin_amdgcn_fence(__ATOMIC_RELEASE, "workgroup");
    __builtin_amdgcn_s_barrier();
    __builtin_amdgcn_fence(__ATOMIC_ACQUIRE, "workgroup");
}

template <class T>
ON_GPU __attribute__((address_space(1))) T& at(long long address) {
    return *(__attribute__((address_space(1))) T*)address;
}
#endif

#define UNROLLED _Pragma("unroll")
#define ROLLED _Pragma("unroll 1")

typedef unsigned char Bytes1;
typedef unsigned short Bytes2;
typedef unsigned Bytes4;
typedef unsigned long long Bytes8;

enum { DST, SRC };

ON_GPU unsigned divide(unsigned n, Divisor by) { return high_half(2 * n, by.magic) >> by.shift; }
ON_GPU constexpr unsigned least(unsigned a, unsigned b) { return a < b ? a : b; }

// Moves each pair of addresses to the place that its index stands for, and looks up any stand-ins.
template <int COUNT>
ON_GPU void follow_axes(const KernelArguments& copy, const KernelPart& part, unsigned (&index)[COUNT],
                        long long (&address)[COUNT][2]) {
    ROLLED for (unsigned number = part.first_axis; number < part.end_axis; ++number) {
        const KernelAxis axis = copy.axes[number];
        UNROLLED for (int k = 0; k < COUNT; ++k) {
            index[k] = divide(index[k], axis.inner_length);
            address[k][DST] += index[k] * axis.jump[DST];
            address[k][SRC] += index[k] * axis.jump[SRC];
        }
    }
    if (!copy.shifts) return;
    UNROLLED for (int side = DST; side <= SRC; ++side) {
        if (!(part.start[side] >> STAND_IN_BIT)) continue;
        UNROLLED for (int k = 0; k < COUNT; ++k) {
            const unsigned block = unsigned(address[k][side] >> BLOCK_BITS) % MOST_BLOCKS;
            address[k][side] += at<long long>(copy.shifts + (2 * block + side) * sizeof(long long));
        }
    }
}

// Neighbouring lanes take neighbouring items. Lanes past the end read the last item, and write nothing.
template <class Item>
ON_GPU void copy_items(const KernelArguments& copy) {
    constexpr int BATCH = least(KERNEL_BATCH, KERNEL_BATCH_BYTES / sizeof(Item));
    const KernelPart& part = copy.parts[PART];
    const unsigned first = GROUP * (BATCH * KERNEL_LANES) + LANE;
    unsigned index[BATCH];
    long long address[BATCH][2];
    Item items[BATCH];
    UNROLLED for (int k = 0; k < BATCH; ++k) {
        index[k] = least(first + k * KERNEL_LANES, part.items - 1);
        address[k][DST] = part.start[DST], address[k][SRC] = part.start[SRC];
    }
    follow_axes(copy, part, index, address);
    UNROLLED for (int k = 0; k < BATCH; ++k) items[k] = at<Item>(address[k][SRC]);
    UNROLLED for (int k = 0; k < BATCH; ++k) {
        if (first + k * KERNEL_LANES < part.items) at<Item>(address[k][DST]) = items[k];
    }
}

// One lane's way through one side of a tile: a word at each step, whose items have `places` in shared memory.
template <int PER_WORD>
struct Way {
    long long address, address_step;
    unsigned places[PER_WORD], place_step;
    unsigned position, step, end;
};

template <int PER_WORD>
ON_GPU Way<PER_WORD> way_through(const KernelArguments& copy, int side, long long corner) {
    const TileAxis &own = copy.tile[side], &other = copy.tile[1 - side];
    const TileWalk& walk = copy.walk[side];
    Way<PER_WORD> way;
    way.step = walk.along_runs ? walk.length : walk.runs;
    way.end = walk.along_runs ? own.length : other.length;
    way.address_step = way.step * (walk.along_runs ? own.stride[side] : other.stride[side]);
    way.place_step = way.step * (walk.along_runs ? own.place_step : other.place_step);
    UNROLLED for (int part = 0; part < PER_WORD; ++part) {
        const unsigned index = LANE * PER_WORD + part;
        const unsigned run = divide(index, walk.by_length), item = index - run * walk.length;
        way.places[part] = item * own.place_step + run * other.place_step;
        if (part == 0) {
            way.address = corner + item * own.stride[side] + run * other.stride[side];
            way.position = run >= walk.runs ? way.end : walk.along_runs ? item : run;
        }
    }
    return way;
}

// A group reads a tile in the source's order and writes it in the destination's, so both go in long runs.
// It moves a Word at a time, and holds it in a Register.
template <class Item, class Word, class Register = Word>
ON_GPU void copy_tile(const KernelArguments& copy) {
    constexpr int PER_WORD = sizeof(Word) / sizeof(Item);
    constexpr int BATCH = sizeof(Register) == TILE_WORD ? 8 : 4;  // loads that a lane has in flight
    SHARED Item tile[TILE_BYTES / sizeof(Register) * PER_WORD];
    const KernelPart& whole = copy.parts[0];
    unsigned index[1] = {GROUP};
    long long corner[1][2] = {{whole.start[DST], whole.start[SRC]}};
    UNROLLED for (int side = DST; side <= SRC; ++side) {
        const TileAxis& axis = copy.tile[side];
        const unsigned outer = divide(index[0], axis.by_tiles);
        const unsigned start = least((index[0] - outer * axis.tiles) * axis.length, axis.last_start);
        corner[0][DST] += start * axis.stride[DST], corner[0][SRC] += start * axis.stride[SRC];
        index[0] = outer;
    }
    follow_axes(copy, whole, index, corner);

    Way<PER_WORD> src = way_through<PER_WORD>(copy, SRC, corner[0][SRC]);
    ROLLED for (unsigned place = 0; src.position < src.end; src.position += BATCH * src.step) {
        Register words[BATCH];
        UNROLLED for (int k = 0; k < BATCH; ++k, src.address += src.address_step) {
            if (src.position + k * src.step < src.end) words[k] = at<Word>(src.address);
        }
        UNROLLED for (int k = 0; k < BATCH; ++k, place += src.place_step) {
            if (src.position + k * src.step >= src.end) continue;
            UNROLLED for (int part = 0; part < PER_WORD; ++part) {
                if constexpr (PER_WORD == 1) tile[src.places[0] + place] = words[k];
                else tile[src.places[part] + place] = Item(words[k] >> 8 * sizeof(Item) * part);
            }
        }
    }
    wait_for_group();
    Way<PER_WORD> dst = way_through<PER_WORD>(copy, DST, corner[0][DST]);
    ROLLED for (unsigned place = 0; dst.position < dst.end; dst.position += dst.step) {
        Word word = tile[dst.places[0] + place];
        if constexpr (PER_WORD > 1) {
            UNROLLED for (int part = 1; part < PER_WORD; ++part) {
                word |= Word(tile[dst.places[part] + place]) << 8 * sizeof(Item) * part;
            }
        }
        at<Word>(dst.address) = word;
        dst.address += dst.address_step, place += dst.place_step;
    }
}

template <class Word>
ON_GPU void copy_word(const long long (&address)[2]) {
    at<Word>(address[DST]) = at<Word>(address[SRC]);
}

// Each block goes in the widest words that its own addresses allow, and then any bytes that are left.
KERNEL memkind_list(const ListArguments list) {
    const long long dst = list.starts[PART][DST], src = list.starts[PART][SRC];
    // With a choice between two loads, ROCm 5.2 would copy all the arguments to scratch memory.
    const unsigned nbytes = list.nbytes + (list.axis_count ? 0 : list.sizes[PART]);
    const unsigned bits = unsigned(dst | src) | list.widest_word, word = bits & -bits;
    const unsigned first = GROUP * KERNEL_LANES + LANE, in_words = nbytes & -word;
    ROLLED for (unsigned byte = first * word; byte < in_words; byte += list.groups * KERNEL_LANES * word) {
        long long address[2] = {dst + byte, src + byte};
        ROLLED for (unsigned number = 0, index = byte; number < list.axis_count; ++number) {
            const KernelAxis axis = list.axes[number];
            index = divide(index, axis.inner_length);
            address[DST] += index * axis.jump[DST], address[SRC] += index * axis.jump[SRC];
        }
        if (word == 16) copy_word<Bytes16>(address);
        else if (word == 8) copy_word<Bytes8>(address);
        else if (word == 4) copy_word<Bytes4>(address);
        else if (word == 2) copy_word<Bytes2>(address);
        else copy_word<Bytes1>(address);
    }
    if (in_words + first < nbytes) copy_word<Bytes1>({dst + in_words + first, src + in_words + first});
}

// Holds the value at an address in its low bytes.
ON_GPU Bytes8 value_at(long long address, Bytes8 even, Bytes8 odd) {
    return (address & 8 ? odd : even) >> 8 * (unsigned(address) % 8);
}

template <class Word>
ON_GPU void fill_words(unsigned first, unsigned words, const long long (&address)[KERNEL_BATCH], Bytes8 even,
                       Bytes8 odd) {
    UNROLLED for (int k = 0; k < KERNEL_BATCH; ++k) {
        if (first + k * KERNEL_LANES >= words) break;
        const long long dst = address[k];
        if constexpr (sizeof(Word) < CYCLE_BYTES) at<Word>(dst) = Word(value_at(dst, even, odd));
        else at<Word>(dst) = Word{Bytes4(even), Bytes4(even >> 32), Bytes4(odd), Bytes4(odd >> 32)};
    }
}

// Neighbouring lanes write neighbouring words. The first few also write a byte of the unaligned ends.
KERNEL memkind_fill(const FillArguments fill) {
    const Bytes8 even = fill.cycle[0], odd = fill.cycle[1];
    const unsigned first = GROUP * (KERNEL_BATCH * KERNEL_LANES) + LANE;
    unsigned index[KERNEL_BATCH];
    long long address[KERNEL_BATCH];
    UNROLLED for (int k = 0; k < KERNEL_BATCH; ++k) {
        index[k] = first + k * KERNEL_LANES;
        address[k] = fill.start + index[k] * fill.word;
    }
    ROLLED for (unsigned number = 0; number < fill.axis_count; ++number) {
        const KernelAxis axis = fill.axes[number];
        UNROLLED for (int k = 0; k < KERNEL_BATCH; ++k) {
            index[k] = divide(index[k], axis.inner_length);
            address[k] += index[k] * axis.jump[DST];
        }
    }
    if (fill.word == 16) fill_words<Bytes16>(first, fill.words, address, even, odd);
    else if (fill.word == 8) fill_words<Bytes8>(first, fill.words, address, even, odd);
    else if (fill.word == 4) fill_words<Bytes4>(first, fill.words, address, even, odd);
    else if (fill.word == 2) fill_words<Bytes2>(first, fill.words, address, even, odd);
    else fill_words<Bytes1>(first, fill.words, address, even, odd);
    if (first >= 2 * CYCLE_BYTES) return;
    const long long end = first < CYCLE_BYTES ? fill.low + first : fill.high - 2 * CYCLE_BYTES + first;
    if (fill.low <= end && end < fill.high) at<Bytes1>(end) = value_at(end, even, odd);
}

static_assert(sizeof(ListArguments) <= 4096, "CUDA would refuse the launch");

KERNEL memkind_items_1(const KernelArguments copy) { copy_items<Bytes1>(copy); }
KERNEL memkind_items_2(const KernelArguments copy) { copy_items<Bytes2>(copy); }
KERNEL memkind_items_4(const KernelArguments copy) { copy_items<Bytes4>(copy); }
KERNEL memkind_items_8(const KernelArguments copy) { copy_items<Bytes8>(copy); }
KERNEL memkind_items_16(const KernelArguments copy) { copy_items<Bytes16>(copy); }
KERNEL memkind_tile_1(const KernelArguments copy) { copy_tile<Bytes1, Bytes1, Bytes4>(copy); }
KERNEL memkind_tile_2(const KernelArguments copy) { copy_tile<Bytes2, Bytes2, Bytes4>(copy); }
KERNEL memkind_tile_4(const KernelArguments copy) { copy_tile<Bytes4, Bytes4>(copy); }
KERNEL memkind_tile_8(const KernelArguments copy) { copy_tile<Bytes8, Bytes8>(copy); }
KERNEL memkind_tile_16(const KernelArguments copy) { copy_tile<Bytes16, Bytes16>(copy); }
KERNEL memkind_words_1(const KernelArguments copy) { copy_tile<Bytes1, Bytes4>(copy); }
KERNEL memkind_words_2(const KernelArguments copy) { copy_tile<Bytes2, Bytes4>(copy); }

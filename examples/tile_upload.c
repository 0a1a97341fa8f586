/* An ordinary HIP program that knows nothing of memkind. It uploads one tile of a pinned matrix.
 *
 * On ROCm 5.6 to 6.0 it gets hipSuccess and the wrong tile. scripts/demo runs it with and without the guard.
 */
#include <stdio.h>
#include <string.h>

/* From hip_runtime_api.h, so that it builds where ROCm is not installed. */
enum { hipMemcpyDefault = 4 };
int hipMalloc(void **address, size_t size);
int hipHostMalloc(void **address, size_t size, unsigned flags);
int hipMemcpy(void *dst, const void *src, size_t size, int kind);
int hipMemcpy2D(void *dst, size_t dst_pitch, const void *src, size_t src_pitch, size_t width, size_t height,
                int kind);

enum { ROWS = 8, COLUMNS = 8, TILE = 3, TOP = 1, LEFT = 2 };

int main(void) {
    void *pinned, *gpu;
    int tile[TILE][TILE], wrong = 0;
    if (hipHostMalloc(&pinned, sizeof(int[ROWS][COLUMNS]), 0) || hipMalloc(&gpu, sizeof tile)) return 2;
    int(*matrix)[COLUMNS] = pinned;
    for (int row = 0; row < ROWS; row++)
        for (int column = 0; column < COLUMNS; column++) matrix[row][column] = 10 * row + column;

    const int *src = &matrix[TOP][LEFT];
    if (hipMemcpy2D(gpu, sizeof *tile, src, sizeof *matrix, sizeof *tile, TILE, hipMemcpyDefault)) return 2;

    if (hipMemcpy(tile, gpu, sizeof tile, hipMemcpyDefault)) return 2;
    for (int row = 0; row < TILE; row++) {
        wrong |= memcmp(tile[row], &matrix[TOP + row][LEFT], sizeof *tile) != 0;
        printf("  %d %d %d\n", tile[row][0], tile[row][1], tile[row][2]);
    }
    printf("The tile at row %d, column %d is %s.\n", TOP, LEFT, wrong ? "WRONG" : "right");
    return wrong;
}

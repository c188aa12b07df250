// Kernels of gpucourse/kernels, statement for statement. Each has its twin's name, and asks for sizes as an answer does.

#define GRID_X (blockIdx.x * blockDim.x + threadIdx.x)
#define GRID_Y (blockIdx.y * blockDim.y + threadIdx.y)
constexpr int TILE = 16, THREADS = 256;

__global__ void vector_add(const float* a, const float* b, float* out, int out_size) {
    int i = GRID_X;
    if (i < out_size) out[i] = a[i] + b[i];
}

__global__ void mandelbrot(int* trips, int limit, int trips_rows, int trips_columns) {
    int column = GRID_X, row = GRID_Y;
    if (row < trips_rows && column < trips_columns) {
        double real = 3.0 * column / trips_columns - 2.1, imag = 2.4 * row / trips_rows - 1.2;
        double x = 0, y = 0;
        int count = 0;
        while (count < limit && x * x + y * y <= 4.0) {
            double next_x = x * x - y * y + real;
            y = 2.0 * x * y + imag;
            x = next_x;
            ++count;
        }
        trips[row * trips_columns + column] = count;
    }
}

__global__ void two_chains(float* values, float c) {
    int i = GRID_X;
    float x = values[i], y = -values[i];
    for (int outer = 0; outer < 40; ++outer)
        for (int inner = 0; inner < 32; ++inner) {
            x = x * c + c;
            y = y * c + c;
        }
    values[i] = x + y;
}

__global__ void gather(const float* values, const int* indices, float* out) {
    int i = GRID_X;
    out[i] = values[indices[i]];
}

__global__ void blur(const float* image, float* out, int image_rows, int image_columns) {
    int column = GRID_X, row = GRID_Y;
    if (0 < row && row < image_rows - 1 && 0 < column && column < image_columns - 1) {
        float total = 0;
        for (int down = -1; down < 2; ++down)
            for (int right = -1; right < 2; ++right) total += image[(row + down) * image_columns + column + right];
        out[row * image_columns + column] = total / 9.0;
    }
}

__global__ void transpose(const float* a, float* out, int a_rows, int a_columns) {
    __shared__ float tile[TILE][TILE + 1];
    int x = threadIdx.x, y = threadIdx.y;
    int left = TILE * blockIdx.x, top = TILE * blockIdx.y;
    tile[y][x] = a[(top + y) * a_columns + left + x];
    __syncthreads();
    out[(left + y) * a_rows + top + x] = tile[x][y];
}

__global__ void naive_matmul(const float* a, const float* b, float* out, int a_rows, int a_columns, int b_columns) {
    int column = GRID_X, row = GRID_Y;
    if (row < a_rows && column < b_columns) {
        float total = 0;
        for (int k = 0; k < a_columns; ++k) total += a[row * a_columns + k] * b[k * b_columns + column];
        out[row * b_columns + column] = total;
    }
}

__global__ void tiled_matmul(const float* a, const float* b, float* out, int a_rows, int a_columns, int b_columns) {
    __shared__ float tile_a[TILE][TILE], tile_b[TILE][TILE];
    int column = GRID_X, row = GRID_Y;
    int x = threadIdx.x, y = threadIdx.y;
    float total = 0;
    for (int start = 0; start < a_columns; start += TILE) {
        tile_a[y][x] = row < a_rows && start + x < a_columns ? a[row * a_columns + start + x] : 0.0f;
        tile_b[y][x] = start + y < a_columns && column < b_columns ? b[(start + y) * b_columns + column] : 0.0f;
        __syncthreads();
        for (int k = 0; k < TILE; ++k) total += tile_a[y][k] * tile_b[k][x];
        __syncthreads();
    }
    if (row < a_rows && column < b_columns) out[row * b_columns + column] = total;
}

__global__ void register_matmul(const float* a, const float* b, float* out, int a_columns, int b_columns) {
    constexpr int SIDE = 64, DEPTH = 8, OWN = 4;
    __shared__ float tile_a[SIDE][DEPTH], tile_b[DEPTH][SIDE];
    float sums[OWN][OWN] = {}, from_b[OWN];
    int x = threadIdx.x, y = threadIdx.y;
    int top = SIDE * blockIdx.y, left = SIDE * blockIdx.x;
    for (int start = 0; start < a_columns; start += DEPTH) {
        for (int first = 0; first < SIDE * DEPTH; first += 256) {
            int k = first + 16 * y + x;
            tile_a[k / DEPTH][k % DEPTH] = a[(top + k / DEPTH) * a_columns + start + k % DEPTH];
            tile_b[k / SIDE][k % SIDE] = b[(start + k / SIDE) * b_columns + left + k % SIDE];
        }
        __syncthreads();
        for (int k = 0; k < DEPTH; ++k) {
            for (int j = 0; j < OWN; ++j) from_b[j] = tile_b[k][OWN * x + j];
            for (int i = 0; i < OWN; ++i) {
                float from_a = tile_a[OWN * y + i][k];
                for (int j = 0; j < OWN; ++j) sums[i][j] += from_a * from_b[j];
            }
        }
        __syncthreads();
    }
    for (int i = 0; i < OWN; ++i)
        for (int j = 0; j < OWN; ++j) out[(top + OWN * y + i) * b_columns + left + OWN * x + j] = sums[i][j];
}

__global__ void tree_sum(const float* values, float* block_sums, int values_size) {
    __shared__ float partial[THREADS];
    int t = threadIdx.x, i = GRID_X;
    partial[t] = i < values_size ? values[i] : 0.0f;
    __syncthreads();
    for (int gap = THREADS / 2; gap > 0; gap /= 2) {
        if (t < gap) partial[t] += partial[t + gap];
        __syncthreads();
    }
    if (t == 0) block_sums[blockIdx.x] = partial[0];
}

__global__ void histogram(const int* values, int* counts, int values_size) {
    for (int i = GRID_X; i < values_size; i += gridDim.x * blockDim.x) atomicAdd(&counts[values[i]], 1);
}

__global__ void block_scan(const float* values, float* out) {
    __shared__ float sums[THREADS];
    int t = threadIdx.x, i = GRID_X;
    sums[t] = values[i];
    for (int gap = 1; gap < THREADS; gap *= 2) {
        __syncthreads();
        float earlier = t >= gap ? sums[t - gap] : 0.0f;
        __syncthreads();
        sums[t] += earlier;
    }
    out[i] = sums[t];
}

__global__ void column_sums(const float* table, float* sums, int table_rows, int table_columns) {
    int column = GRID_X;
    float total = 0;
    for (int row = 0; row < table_rows; ++row) total += table[row * table_columns + column];
    sums[column] = total;
}

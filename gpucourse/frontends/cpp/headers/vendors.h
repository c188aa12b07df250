// HIP's and MUSA's names for the same things. The size of a warp is still the card's.
#define hipThreadIdx_x threadIdx.x
#define hipThreadIdx_y threadIdx.y
#define hipThreadIdx_z threadIdx.z
#define hipBlockIdx_x blockIdx.x
#define hipBlockIdx_y blockIdx.y
#define hipBlockIdx_z blockIdx.z
#define hipBlockDim_x blockDim.x
#define hipBlockDim_y blockDim.y
#define hipBlockDim_z blockDim.z
#define hipGridDim_x gridDim.x
#define hipGridDim_y gridDim.y
#define hipGridDim_z gridDim.z
#define HIP_DYNAMIC_SHARED(T, name) extern __shared__ T name[];
typedef __nv_bfloat16 __hip_bfloat16, hip_bfloat16, __mt_bfloat16, mt_bfloat16;
typedef __nv_bfloat162 __hip_bfloat162, __mt_bfloat162;
typedef cudaStream_t hipStream_t, musaStream_t;
typedef cudaError_t hipError_t, musaError_t;
namespace mtmusa = nvcuda;

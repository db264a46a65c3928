#pragma once

#include <cusparse.h>

#include <memory>
#include <string>
#include <type_traits>

#include "base/library.hpp"

namespace echelon::gpu {

// An object of a library that was opened at run time, with the function that destroys it.
template <class Handle>
using Owned = std::shared_ptr<std::remove_pointer_t<Handle>>;

// Each function that Echelon calls, less the prefix "cusparse".
// clang-format off
#define ECHELON_FOR_EACH_CUSPARSE_FUNCTION(MACRO)                                           \
  MACRO(Create) MACRO(Destroy) MACRO(SetStream) MACRO(SetPointerMode)                       \
  MACRO(GetProperty) MACRO(GetErrorString)                                                  \
  MACRO(CreateCsr) MACRO(CreateSlicedEll) MACRO(SpMatSetAttribute) MACRO(DestroySpMat)      \
  MACRO(CreateDnVec) MACRO(DnVecSetValues) MACRO(DestroyDnVec)                              \
  MACRO(CreateDnMat) MACRO(DnMatSetValues) MACRO(DestroyDnMat)                              \
  MACRO(SpMV_bufferSize) MACRO(SpMV) MACRO(SpMM_bufferSize) MACRO(SpMM)                     \
  MACRO(SpSV_createDescr) MACRO(SpSV_bufferSize) MACRO(SpSV_analysis) MACRO(SpSV_solve)     \
  MACRO(SpSV_destroyDescr)                                                                  \
  MACRO(SpSM_createDescr) MACRO(SpSM_bufferSize) MACRO(SpSM_analysis) MACRO(SpSM_solve)     \
  MACRO(SpSM_destroyDescr)
// clang-format on

// The library, and a handle that works on one stream and reads its scalars from the host.
class CusparseApi {
 public:
  explicit CusparseApi(cudaStream_t stream);

  // Such as "cuSPARSE 12.6.3 (/usr/local/cuda/lib64/libcusparse.so.12)".
  std::string description() const;
  cusparseHandle_t handle() const { return handle_.get(); }
  // Throws a machine error that names the call, unless it succeeded.
  void check(cusparseStatus_t status, const char* call) const;

#define DECLARE(name) decltype(&cusparse##name) name = nullptr;
  ECHELON_FOR_EACH_CUSPARSE_FUNCTION(DECLARE)
  DECLARE(SpMV_preprocess)  // null before CUDA 12.4
#undef DECLARE

 private:
  Library library_;
  Owned<cusparseHandle_t> handle_;
};

}  // namespace echelon::gpu

cmake_minimum_required(VERSION 3.21)
project(hamsi LANGUAGES CXX)

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
set(CMAKE_CXX_VISIBILITY_PRESET hidden)
set(CMAKE_VISIBILITY_INLINES_HIDDEN ON)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)

if(CMAKE_SYSTEM_PROCESSOR MATCHES "x86_64|AMD64")
  set(all_levels baseline x86-64-v3 x86-64-v4)
else()
  set(all_levels baseline)
endif()
set(HAMSI_LEVELS "${all_levels}" CACHE STRING "Instruction-set levels to build a module for")
option(HAMSI_SANITIZE "Abort at any bad memory access or undefined behaviour" OFF)

find_package(Python 3.11 REQUIRED COMPONENTS Interpreter Development.Module)
find_package(pybind11 CONFIG REQUIRED)
find_package(OpenMP REQUIRED COMPONENTS CXX)
find_package(Eigen3 CONFIG REQUIRED PATH_SUFFIXES cmeel.prefix/share/eigen3/cmake)

include_directories(cpp)
add_compile_options(-Wall -Wextra)
if(HAMSI_SANITIZE)
  # UBSan's checks of pointers take a third of the compiling, and ASan sees where a bad one lands.
  set(sanitizers -fsanitize=address,undefined,float-cast-overflow -fno-sanitize-recover=all
                 -fno-sanitize=null,alignment,vptr,pointer-overflow,object-size)
  add_compile_options(${sanitizers} -O1 -g1 -UNDEBUG -D_GLIBCXX_ASSERTIONS -DHAMSI_SANITIZE)
  add_link_options(${sanitizers})
  # One unit for each target instruments Eigen and pybind11 once, and not once for each source.
  set(CMAKE_UNITY_BUILD ON)
  set(CMAKE_UNITY_BUILD_BATCH_SIZE 0)
  add_compile_options($<$<CXX_COMPILER_ID:GNU>:-Wno-subobject-linkage>)
endif()

file(GLOB_RECURSE core_sources CONFIGURE_DEPENDS
     cpp/support/*.cpp cpp/data/*.cpp cpp/objectives/*.cpp cpp/solvers/*.cpp)
file(GLOB binding_sources CONFIGURE_DEPENDS cpp/bindings/*.cpp)

# The bindings hold no arithmetic, so every level links the same baseline objects.
add_library(bindings OBJECT ${binding_sources})
target_link_libraries(bindings PRIVATE pybind11::module)
target_compile_options(bindings PRIVATE -O1)

# One module per level: in a shared one, the linker could pick an inline function's AVX-512 copy.
foreach(level IN LISTS HAMSI_LEVELS)
  string(REPLACE "-" "_" folder ${level})
  python_add_library(core_${folder} MODULE WITH_SOABI ${core_sources} $<TARGET_OBJECTS:bindings>)
  set_target_properties(core_${folder} PROPERTIES OUTPUT_NAME core LIBRARY_OUTPUT_DIRECTORY ${folder})
  target_link_libraries(core_${folder} PRIVATE Eigen3::Eigen OpenMP::OpenMP_CXX)
  target_compile_definitions(core_${folder} PRIVATE EIGEN_DONT_PARALLELIZE)
  # GCC 12 reports its own AVX-512 intrinsics as reading uninitialized values (GCC bug 105593).
  target_compile_options(core_${folder} PRIVATE -ffp-contract=fast -fno-math-errno
                         "$<$<CXX_COMPILER_ID:GNU>:-Wno-maybe-uninitialized;-Wno-uninitialized>")
  if(NOT level STREQUAL "baseline")
    target_compile_options(core_${folder} PRIVATE -march=${level})
  endif()
  install(TARGETS core_${folder} DESTINATION hamsi/_native/${folder})
endforeach()

pybind11_add_module(cpu NO_EXTRAS cpp/bindings/probe/cpu.cpp)
install(TARGETS cpu DESTINATION hamsi/_native)

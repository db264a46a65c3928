cmake_minimum_required(VERSION 3.16)
project(heat LANGUAGES Fortran)

find_package(Echelon REQUIRED)
add_executable(heat heat.f90)
target_link_libraries(heat PRIVATE Echelon::echelon)

cmake_minimum_required(VERSION 3.16)
project(poisson LANGUAGES C)

find_package(Echelon REQUIRED)
add_executable(poisson poisson.c)
target_link_libraries(poisson PRIVATE Echelon::echelon)

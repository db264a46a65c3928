cmake_minimum_required(VERSION 3.16)
project(newton LANGUAGES CXX)

find_package(Echelon REQUIRED)
add_executable(newton newton.cpp)
target_link_libraries(newton PRIVATE Echelon::echelon)

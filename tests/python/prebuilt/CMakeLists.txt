# Stands in for the top folder's project, so that the tests' wheel takes what BUILT already holds.
cmake_minimum_required(VERSION 3.22)
project(Prebuilt NONE)
install(SCRIPT ${BUILT}/bindings/python/cmake_install.cmake COMPONENT python)

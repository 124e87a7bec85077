# A project of someone else's, which uses an installed tensorcmp.
cmake_minimum_required(VERSION 3.25)
project(user LANGUAGES CXX)

find_package(tensorcmp 0.1 REQUIRED)
add_executable(user ../../examples/library.cc)
target_link_libraries(user PRIVATE tensorcmp::client)
add_executable(headers headers.cc)
target_link_libraries(headers PRIVATE tensorcmp::client)

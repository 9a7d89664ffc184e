// What the extension asks of the operating system. Only system.cpp sees its headers.
#pragma once
#include <chrono>
#include <cstdint>

// Called once, with the GIL. Raises on failure.
bool learn_main_thread();

// These need no GIL.
bool is_main_thread();
unsigned usable_cores();
int64_t coarse_milliseconds();
void nap(std::chrono::duration<double> time);

// Gives true, so that a variable's initialiser can call it. Windows has no fork, and never calls the handler.
bool after_fork_in_child(void (*handler)());

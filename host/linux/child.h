#pragma once

#include <vector>

#include "base/text.h"

// Steps between fork() and exec(). Those that run in the child are async-signal-safe.
namespace ibmedic {

// Makes the array that exec() takes. It points into `strings`, and ends with a null pointer.
std::vector<char*> c_array(const Strings& strings);

// Undoes the signal mask and the ignored signals, which a program would inherit.
void reset_signals();

// Keeps the program from getting any descriptor that this process inherited or a library opened.
void close_descriptors_on_exec();

}  // namespace ibmedic

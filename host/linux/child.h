#pragma once

#include <initializer_list>
#include <vector>

#include "base/text.h"

// Steps between fork() and exec(). Those that run in the child are async-signal-safe, but for
// close_descriptors_but(), which needs the malloc() that glibc keeps usable after a fork.
namespace ibmedic {

// Makes the array that exec() takes. It points into `strings`, and ends with a null pointer.
std::vector<char*> c_array(const Strings& strings);

// Undoes the signal mask and the ignored signals, which a program would inherit.
void reset_signals();

// For a child that goes on without exec(). The standard streams stay open too.
void close_descriptors_but(std::initializer_list<int> kept);

// Waits for one byte from the parent, and exits without it. So a program never starts if the parent
// dies first.
void await_leave(int line);
// The parent's side of that. Returns 0 once the program has started, or the child's errno.
int give_leave(int line);
// Sends errno to the parent, and exits.
[[noreturn]] void refuse_to_start(int line);
[[noreturn]] void become_program(char* const* arguments, char* const* environment, int input,
                                 int output, int line);

}  // namespace ibmedic

// The C++ library's threads are POSIX threads.
#pragma once

#include <bits/gthr-posix.h>

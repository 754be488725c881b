// The standard containers and smart pointers take no locks in the guest.
#pragma once

#include <bits/gthr-single.h>

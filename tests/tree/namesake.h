#pragma once

#include <string>

std::string letters_of_namesake();

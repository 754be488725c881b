// Ordinary C++, which must print the same on Linux and in the guest.
#include <stdio.h>

#include <charconv>
#include <cmath>
#include <complex>
#include <cuchar>
#include <fstream>
#include <future>
#include <iomanip>
#include <iostream>
#include <map>
#include <mutex>
#include <sstream>
#include <system_error>
#include <vector>

struct Noisy {
    Noisy() { std::cout << "made\n"; }
    virtual ~Noisy() { std::cout << "unmade\n"; }
};
struct Noisier : Noisy {};

const Noisy before_main;

template <typename Action>
void attempt(Action action) {
    try {
        const Noisier local;
        std::cout << typeid(static_cast<const Noisy&>(local)).name() << '\n';
        action();
    } catch (const std::exception& error) {
        std::cout << error.what() << std::endl;
    }
}

int main() {
    attempt([] { static_cast<void>(std::vector<int>().at(3)); });
    attempt([] { std::cout << std::vector<char>(std::size_t{1} << 50).size(); });
    attempt([] { std::stoi("many"); });
    attempt([] { std::cout << std::locale("xx_YY").name(); });
    attempt([] { throw std::system_error(std::make_error_code(std::errc::directory_not_empty)); });
    attempt([] { std::ifstream("absent").exceptions(std::ios::failbit); });
    std::once_flag once;
    for (const char* reason : {"first", "second", "", "never"}) {
        attempt([&] {
            std::call_once(once, [=] { *reason != 0 ? throw std::runtime_error(reason) : void(); });
        });
    }
#ifdef THREADS
    attempt([] { std::async(std::launch::async, [] { throw std::runtime_error("far"); }).get(); });
#endif

    std::ofstream("text") << "  Word 0x1f\t2.5e3\nthe rest\n";
    std::fstream file("text");
    std::string word;
    std::map<int, double> numbers;
    int key = 0;
    file >> word >> std::hex >> key;
    file >> numbers[key] >> std::ws;
    std::cout << word << std::setw(6) << key << std::fixed << std::setprecision(1) << numbers[31];
    std::cout << ' ' << file.tellg() << ' ' << file.rdbuf();
    file.seekp(2) << std::toupper('c', std::locale()) << std::flush;
    std::cout << std::ifstream("text", std::ios::ate).tellg() << std::ifstream("text").rdbuf();

    std::ostringstream text;
    char digits[32];
    const std::time_t day = 86400;
    text << std::sqrt(std::complex(-4.0)) << std::boolalpha << true << 1.5L << std::hypot(3, 4)
         << std::string(digits, std::to_chars(digits, std::end(digits), 0.1).ptr)
         << std::put_time(std::gmtime(&day), " %F");
    printf("%s\n", text.str().c_str());
    std::cout << (std::error_code(ETIMEDOUT, std::system_category()) == std::errc::timed_out)
              << (std::to_chars(digits, digits + 1, 0.125).ec == std::errc::value_too_large)
              << '\n';
    std::mbstate_t state{};
    char16_t unit = 0;
    std::cout << std::mbrtoc16(&unit, "A", 1, &state) << int{unit}
              << std::c32rtomb(digits, U'B', &state) << digits[0] << '\n';
    std::cerr << "errors\n";
}

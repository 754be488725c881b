#include <task/console.h>
#include <task/memory.h>
#include <task/stack.h>
#include <task/task.h>
#include <unistd.h>

#include <array>
#include <cstdlib>
#include <ctime>
#include <string>
#include <utility>

#include "tests/system/guest/test.h"

namespace {

using task::console::Stream;

bool failed = false;

void print(std::string_view text) {
    test::check(task::console::write(Stream::output, text).has_value());
}

// Copies the console's input to its output, with a pause in which the input queue fills.
void echo() {
    std::int64_t pause = 500'000'000;
    std::array<std::byte, 1000> buffer;
    while (const std::size_t count = task::console::read(buffer).value()) {
        print({reinterpret_cast<const char*>(buffer.data()), count});
        task::sleep(std::exchange(pause, 0));
    }
}

void print_words(char** words) {
    for (; *words != nullptr; ++words) {
        print(std::string{"["} + *words + "]");
    }
    print("\n");
}

// Says how many MiB the task could have, and never frees them.
int hog() {
    int count = 0;
    while (std::malloc(task::max_fpage_size) != nullptr) {
        ++count;
    }
    return count;
}

} // namespace

void test::spin() {
    for (;;) {
        asm volatile("");
    }
}

void test::check(bool passed, std::source_location where) {
    if (!passed) {
        failed = true;
        task::report(std::string{where.file_name()} + ":" + std::to_string(where.line()));
    }
}

int main(int argc, char** argv) {
    const std::string_view command = argc > 1 ? argv[1] : "";
    const char* operand = argc > 2 ? argv[2] : "";
    if (command.starts_with("behaviour=")) {
        test::serve(command.substr(command.find('=') + 1));
    } else if (command == "checks") {
        test::check_runtime();
        test::check_spawn();
        test::check_stack();
        test::check_notices();
        print("checked\n");
    } else if (command == "privileges") {
        test::check_privileges();
    } else if (command == "crashes") {
        for (const char* how : test::Arguments{argv + 2, argv + argc - 1}) { // but --batch
            test::check(test::run_child({"crash", how}).crashed);
            task::report(how);
        }
    } else if (command == "crash") {
        test::crash(operand);
    } else if (command == "restarts") {
        test::check_restarts();
    } else if (command == "steer") {
        test::steer({argv + 2, argv + argc});
    } else if (command == "power-off") {
        static_cast<void>(task::power_off());
        return 1;
    } else if (command == "leave-child") {
        const task::Child child = test::start_child({"spin"});
        std::exit(0);
    } else if (command == "words") {
        print_words(argv);
        print_words(environ);
    } else if (command == "time") {
        print(std::to_string(std::time(nullptr)));
    } else if (command == "time-after-a-minute") {
        task::sleep(60'000'000'000);
        print(std::to_string(std::time(nullptr)));
    } else if (command == "echo") {
        echo();
    } else if (command == "spin") {
        test::spin();
    } else if (command == "hog") {
        return hog();
    } else {
        return command == "exit" ? std::stoi(operand) : 2;
    }
    return failed ? 1 : 0;
}

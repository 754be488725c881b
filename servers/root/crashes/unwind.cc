// The formats are those of DWARF 5, section 6.4, and of the LSB's "Exception Frames".
#include "servers/root/crashes/unwind.h"

#include <optional>

namespace root {
namespace {

using Word = std::uint64_t;

constexpr unsigned most_instructions = 50'000; // of the tables, in one walk
constexpr std::size_t most_remembered = 4;

// Where the caller's registers are. As it comes, that is right at a function's first instruction.
struct Rules {
    static constexpr Word unchanged = 0;
    static constexpr Word lost = 1;

    Word base = Registers::sp; // plus `offset`, gives the caller's stack pointer
    Word offset = 8;
    std::array<Word, Registers::ip + 1> saved_at = [] { // from that
        std::array<Word, Registers::ip + 1> places{};
        places[Registers::ip] = -8;
        return places;
    }();
};

Word take_leb(Cursor& in, bool is_signed = false) {
    Word value = 0;
    for (unsigned shift = 0; shift < 63; shift += 7) {
        const auto byte = in.take<std::uint8_t>();
        value |= Word{byte & 0x7FU} << shift;
        if (byte < 0x80) {
            return is_signed && byte >= 0x40 ? value | ~Word{0} << (shift + 7) : value;
        }
    }
    return value;
}

// Runs a function's call frame instructions as far as one of its addresses.
class Interpreter {
public:
    Interpreter(Word target, Word data_factor, unsigned& budget)
        : target_(target), data_factor_(data_factor), budget_(budget) {}

    [[nodiscard]] bool run(Cursor& in, Word end) {
        while (in.place() < end && reached_ <= target_) {
            if (budget_ == 0 || !perform(in) || in.failed()) {
                return false;
            }
            --budget_;
        }
        return true;
    }

    Rules rules;
    Rules initial;

private:
    enum Code : std::uint8_t {
        nop = 0x00,
        advance_loc1 = 0x02,
        advance_loc2 = 0x03,
        advance_loc4 = 0x04,
        undefined = 0x07,
        same_value = 0x08,
        remember_state = 0x0A,
        restore_state = 0x0B,
        def_cfa = 0x0C,
        def_cfa_register = 0x0D,
        def_cfa_offset = 0x0E,
        gnu_args_size = 0x2E,
        // These have an operand in their low six bits.
        advance_loc = 0x40,
        offset = 0x80,
        restore = 0xC0,
    };

    void save(Word number, Word place) {
        if (number < rules.saved_at.size()) {
            rules.saved_at[number] = place;
        }
    }

    bool perform(Cursor& in) {
        const auto code = in.take<std::uint8_t>();
        const Word operand = code & 0x3F;
        switch (code >= advance_loc ? code & restore : code) {
        case nop:
            break;
        case advance_loc:
            reached_ += operand;
            break;
        case advance_loc1:
            reached_ += in.take<std::uint8_t>();
            break;
        case advance_loc2:
            reached_ += in.take<std::uint16_t>();
            break;
        case advance_loc4:
            reached_ += in.take<std::uint32_t>();
            break;
        case offset:
            save(operand, take_leb(in) * data_factor_);
            break;
        case restore:
            save(operand, initial.saved_at[std::min<Word>(operand, Registers::ip)]);
            break;
        case undefined:
            save(take_leb(in), Rules::lost);
            break;
        case same_value:
            save(take_leb(in), Rules::unchanged);
            break;
        case remember_state:
            remembered_.push_back(rules);
            return remembered_.size() <= most_remembered;
        case restore_state:
            if (remembered_.empty()) {
                return false;
            }
            rules = remembered_.back();
            remembered_.pop_back();
            break;
        case def_cfa:
            rules.base = take_leb(in);
            rules.offset = take_leb(in);
            break;
        case def_cfa_register:
            rules.base = take_leb(in);
            break;
        case def_cfa_offset:
            rules.offset = take_leb(in);
            break;
        case gnu_args_size:
            take_leb(in);
            break;
        default:
            return false;
        }
        return true;
    }

    Word target_;
    Word reached_ = 0;
    Word data_factor_;
    unsigned& budget_;
    std::vector<Rules> remembered_;
};

struct Function {
    Word start;
    Word description; // its FDE
};

// The last function that starts at or before `address`.
std::optional<Function> find_function(const Source& memory, Word table, Word address) {
    constexpr std::uint32_t as_ld_writes_it = 0x3B'03'1B'01; // the version, and three encodings
    Cursor header{memory, table};
    if (header.take<std::uint32_t>() != as_ld_writes_it) {
        return std::nullopt;
    }
    header.skip(4);
    std::optional<Function> found;
    for (Word low = 0, high = header.take<std::uint32_t>(); low < high;) {
        const Word middle = (low + high) / 2;
        Cursor row{memory, header.place() + middle * 8};
        const Word start = table + Word(row.take<std::int32_t>());
        const Word description = table + Word(row.take<std::int32_t>());
        if (start <= address && !row.failed()) {
            found = {start, description};
            low = middle + 1;
        } else {
            high = middle;
        }
    }
    return found;
}

Word take_end(Cursor& record) {
    const Word length = record.take<std::uint32_t>();
    return record.place() + length;
}

std::optional<Rules> rules_at(const Source& memory, Word table, Word address, unsigned& budget) {
    const auto function = find_function(memory, table, address);
    if (!function) {
        return std::nullopt;
    }
    Cursor own{memory, function->description};
    const Word own_end = take_end(own);
    Cursor common{memory, function->description + 4 - own.take<std::uint32_t>()};
    own.skip(4);
    if (address - function->start >= own.take<std::uint32_t>()) {
        return std::nullopt;
    }
    own.skip(take_leb(own));

    const Word common_end = take_end(common);
    common.skip(5);
    if (common.take<char>() != 'z') {
        return std::nullopt;
    }
    for (unsigned letters = 0; letters < 8 && common.take<char>() != '\0'; ++letters) {
    }
    const Word code_factor = take_leb(common);
    Interpreter interpreter{address - function->start, take_leb(common, true), budget};
    if (code_factor != 1 || take_leb(common) != Registers::ip) {
        return std::nullopt;
    }
    common.skip(take_leb(common));
    if (!interpreter.run(common, common_end)) {
        return std::nullopt;
    }
    interpreter.initial = interpreter.rules;
    return interpreter.run(own, own_end) ? std::optional{interpreter.rules} : std::nullopt;
}

// Gives the caller's registers. What can't be had is 0.
std::optional<Registers> step_out(const Source& memory, const Rules& rules, Registers registers) {
    auto& values = registers.values;
    if (rules.base >= values.size()) {
        return std::nullopt;
    }
    const Word frame = values[rules.base] + rules.offset;
    if (frame <= values[Registers::sp]) {
        return std::nullopt;
    }
    values[Registers::ip] = 0;
    for (std::size_t number = 0; number < values.size(); ++number) {
        if (const Word place = rules.saved_at[number]; place != Rules::unchanged) {
            values[number] = place == Rules::lost ? 0 : Cursor{memory, frame + place}.take<Word>();
        }
    }
    values[Registers::sp] = frame;
    return registers;
}

} // namespace

Backtrace unwind(const Source& memory, task::Range code, Word table, Registers registers) {
    Backtrace trace{.addresses = {registers.values[Registers::ip]}};
    for (unsigned budget = most_instructions;;) {
        auto rules = rules_at(memory, table, trace.addresses.back(), budget);
        // A call through a bad pointer, and one into the kernel, have pushed nothing more.
        if (trace.addresses.size() == 1 && !code.contains(trace.addresses.back())) {
            rules.emplace();
        }
        const auto caller = rules ? step_out(memory, *rules, registers) : std::nullopt;
        if (!caller || !code.contains(caller->values[Registers::ip] - 1)) {
            return trace;
        }
        if (trace.addresses.size() == Backtrace::most_calls) {
            trace.has_more = true;
            return trace;
        }
        registers = *caller;
        trace.addresses.push_back(registers.values[Registers::ip] - 1);
    }
}

} // namespace root

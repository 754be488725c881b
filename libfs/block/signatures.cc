#include "libfs/block/signatures.h"

#include <algorithm>
#include <array>
#include <charconv>

#include "libfs/common/utf8.h"

namespace block {
namespace {

using fs::Extent;
using fs::Offset;

std::string_view take_until(std::string_view& text, char separator) {
    const std::string_view part = text.substr(0, text.find(separator));
    text.remove_prefix(std::min(part.size() + 1, text.size()));
    return part;
}

std::string hexadecimal(std::string_view bytes) {
    constexpr std::string_view digits = "0123456789abcdef";
    std::string text;
    for (const unsigned char byte : bytes) {
        text += {digits[byte >> 4], digits[byte & 15]};
    }
    return text;
}

Extent field_named(const fs::Options& options, const std::string& key) {
    return {Offset(options.number(key + ".at", 0)), Offset(options.number(key + ".size", 0))};
}

// A file that lies within a device.
class Window final : public Device {
public:
    Window(Device& device, Extent file)
        : device_(device), start_(std::min(file.offset, device.size())),
          size_(std::min(file.length, device.size() - start_)) {}

    [[nodiscard]] Offset size() const override { return size_; }
    fs::Result<void> read(Offset offset, fs::Bytes bytes) override {
        if (offset + bytes.size() > head_.size()) {
            return device_.read(start_ + offset, bytes);
        }
        std::ranges::copy(std::span(head_).subspan(offset, bytes.size()), bytes.begin());
        return {};
    }
    fs::Result<void> write(Offset /*offset*/, fs::ConstBytes /*bytes*/) override {
        return fs::fail(fs::Error::read_only);
    }
    fs::Result<void> flush() override { return {}; }

    // Nearly every mark is in the first sector, so that is read once.
    fs::Result<void> load() {
        const auto head = std::span(head_).first(std::min<Offset>(head_.size(), size_));
        return head.empty() ? fs::Result<void>() : device_.read(start_, head);
    }

private:
    Device& device_;
    Offset start_;
    Offset size_;
    std::array<std::byte, atom_size> head_{};
};

} // namespace

class Signatures::Sample {
public:
    explicit Sample(Device& file) : file_(file) {}

    [[nodiscard]] bool passes(const Tests& tests) const {
        return std::ranges::all_of(tests, [this](const Test& test) {
            const std::string found = hexadecimal(bytes_at(test.place));
            bool is_listed = false;
            for (std::string_view rest = test.alternatives; !rest.empty() && !is_listed;) {
                is_listed = take_until(rest, ',') == found;
            }
            return !found.empty() && is_listed != test.negated;
        });
    }

    [[nodiscard]] std::string label(const Format& format) const {
        const auto found = std::ranges::find_if(
            format.labels, [this](const Label& each) { return passes(each.tests); });
        return found != format.labels.end() ? text_at(found->place) : "";
    }

    // No code page is known here, so what isn't UTF-8 can't be shown.
    [[nodiscard]] std::string text_at(Extent place) const {
        std::string bytes = bytes_at(place);
        bytes.resize(std::min(bytes.find('\0'), bytes.size()));
        bytes.erase(bytes.find_last_not_of(' ') + 1);
        std::string text;
        for (std::string_view rest = bytes; !rest.empty();) {
            const char32_t each = fs::take_utf8(rest).value_or(0);
            fs::append_utf8(text, each < ' ' || (each >= 0x7f && each < 0xa0) ? U'?' : each);
        }
        return text;
    }

    [[nodiscard]] Offset size(const Format& format) const {
        for (const auto& [count, unit] : format.sizes) {
            Offset product = 0;
            if (!__builtin_mul_overflow(number_at(count), number_at(unit), &product) &&
                product != 0) {
                return product;
            }
        }
        return 0;
    }

private:
    // None if they can't all be read.
    [[nodiscard]] std::string bytes_at(Extent place) const {
        if (place.length == 0 || place.offset > file_.size() ||
            place.length > file_.size() - place.offset) {
            return {};
        }
        std::string bytes(place.length, '\0');
        return file_.read(place.offset, std::as_writable_bytes(std::span(bytes))) ? bytes : "";
    }

    [[nodiscard]] Offset number_at(Extent place) const {
        Offset number = 0;
        bytes_at(place).copy(reinterpret_cast<char*>(&number), sizeof number);
        return number;
    }

    Device& file_;
};

Signatures::Tests Signatures::parse_tests(std::string_view text) {
    Tests tests;
    while (!text.empty()) {
        const std::string_view word = take_until(text, ' ');
        Offset at = 0;
        const char* sign = std::from_chars(word.begin(), word.end(), at).ptr;
        if (sign != word.end()) {
            const std::string_view alternatives(sign + 1, word.end());
            const Offset length = std::min(alternatives.find(','), alternatives.size()) / 2;
            tests.push_back({{at, length}, *sign == '!', alternatives});
        }
    }
    return tests;
}

Signatures::Signatures(const fs::Options& options) {
    const auto item = [](const std::string& array, std::size_t index) {
        return array + "." + std::to_string(index);
    };
    for (std::string key; options.text((key = item("formats", formats_.size())) + ".type");) {
        Format format{.type = options.text(key + ".type").value_or(""),
                      .title = options.text(key + ".title").value_or(""),
                      .tests = parse_tests(options.text(key + ".match").value_or(""))};
        for (const Test& test : format.tests) {
            format.reach = std::max(format.reach, test.place.offset + test.place.length);
        }
        for (std::string label;
             options.text((label = item(key + ".labels", format.labels.size())) + ".at");) {
            format.labels.push_back({field_named(options, label),
                                     parse_tests(options.text(label + ".match").value_or(""))});
        }
        for (std::string size;
             options.text((size = item(key + ".sizes", format.sizes.size())) + ".count.at");) {
            format.sizes.push_back(
                {field_named(options, size + ".count"), field_named(options, size + ".unit")});
        }
        const auto place = std::ranges::upper_bound(formats_, format.reach, {}, &Format::reach);
        formats_.insert(place, std::move(format));
    }
}

fs::Result<Contents> Signatures::recognise(Device& device, Extent file) const {
    Window window(device, file);
    TRY(window.load());
    const Sample sample(window);
    const auto own = std::ranges::find_if(
        formats_, [&](const Format& each) { return sample.passes(each.tests); });
    const bool is_found = own != formats_.end();
    const bool is_sure = is_found && own->reach <= atom_size;
    const Foreign* foreign = is_sure ? nullptr : find_foreign(window);
    if (foreign != nullptr && (!is_found || (foreign->offset + atom_size <= own->reach))) {
        return Contents{.title = foreign->title,
                        .label = sample.text_at(foreign->label),
                        .by_first_sector = foreign->offset < atom_size,
                        .foreign = foreign};
    }
    return is_found
               ? Contents{own->type, own->title, sample.label(*own), sample.size(*own), is_sure}
               : Contents{};
}

std::string_view Signatures::title_of(std::string_view type) const {
    const auto found = std::ranges::find(formats_, type, &Format::type);
    return found != formats_.end() ? found->title : type;
}

} // namespace block

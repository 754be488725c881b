#include "tests/store/picture.h"

namespace store::test {
namespace {

std::string describe(Mounted& volume, const std::string& path) {
    volume::Node& node = *must(volume->open(volume.root(), path, 0, protocol::open_itself));
    const fs::Attributes told = volume->attributes(node);
    std::string text = node.is_directory() ? "directory" : std::to_string(told.modified);
    text += " mode " + std::to_string(told.mode) + " owner " + std::to_string(told.owner) +
            " note " + std::to_string(checksum(volume->get_extended(node, "user.a").value_or("")));
    if (node.is_file()) {
        text += " bytes " + std::to_string(checksum(volume.get(path)));
    } else if (node.is_link()) {
        text += " to " + must(volume->read_link(volume.root(), path)).text;
    }
    volume->close(node);
    return text;
}

void change_file(Mounted& volume, volume::Node& node, std::mt19937& random) {
    const Offset offset = (random() % 8 == 0 ? chunk_size - 9000 : 0) + random() % 20000;
    const std::string data = pattern(1 + random() % 12000, random());
    const fs::Attributes values{.mode = 0700U + static_cast<unsigned>(random() % 8),
                                .owner = static_cast<unsigned>(random() % 3)};
    switch (random() % 8) {
    case 0:
        static_cast<void>(volume->resize(node, offset));
        break;
    case 1:
        static_cast<void>(volume->punch(node, {offset, data.size()}));
        break;
    case 2:
        static_cast<void>(volume->allocate(node, {offset, data.size()}, 0));
        break;
    case 3:
        static_cast<void>(volume->set_extended(node, "user.a", data.substr(0, 5000), 0));
        break;
    case 4:
        static_cast<void>(
            volume->set_attributes(node, protocol::field_mode | protocol::field_owner, values));
        break;
    default:
        static_cast<void>(volume.write(node, offset, data));
    }
}

} // namespace

Picture picture_of(Mounted& volume, const std::string& top) {
    Picture picture;
    for (Names left{""}; !left.empty();) {
        const std::string path = std::move(left.back());
        left.pop_back();
        const std::string& text = picture[path.empty() ? "/" : path] = describe(volume, top + path);
        for (const std::string& name : text.starts_with('d') ? volume.list(top + path) : Names()) {
            left.push_back(path + '/' + name);
        }
    }
    return picture;
}

Names differences(const Picture& before, const Picture& after) {
    std::string text;
    const auto pairs = [](const Picture& other, const Picture::value_type& entry) {
        return other.contains(entry.first) &&
               other.at(entry.first).starts_with('d') == entry.second.starts_with('d');
    };
    for (const auto& entry : before) {
        if (!pairs(after, entry) || after.at(entry.first) != entry.second) {
            text += (pairs(after, entry) ? "M " : "D ") + entry.first + '\n';
        }
    }
    for (const auto& entry : after) {
        text += pairs(before, entry) ? "" : "A " + entry.first + '\n';
    }
    return sorted_lines(text);
}

Names sorted_lines(std::string_view text) {
    Names lines;
    for (const auto line : std::views::split(text, '\n')) {
        lines.insert(lines.end(), line.empty() ? 0 : 1, std::string(std::string_view(line)));
    }
    std::ranges::sort(lines);
    return lines;
}

std::string faults_but_clashes(Mounted& volume) {
    std::string faults;
    for (const std::string& line : sorted_lines(volume.faults())) {
        faults += line.contains("was in the way of") ? "" : line + '\n';
    }
    return faults;
}

std::string any_path(std::mt19937& random) {
    std::string path;
    do {
        path += {'/', static_cast<char>('a' + random() % 4)};
    } while (random() % 2 == 0);
    return path;
}

void scribble(Mounted& volume, const std::string& top, std::mt19937& random) {
    const std::string path = top + any_path(random);
    const std::string other = top + any_path(random);
    volume::Node& root = volume.root();
    volume.environment.time += random() % 2; // Not every change shows in a time.
    switch (random() % 12) {
    case 0:
    case 1:
        static_cast<void>(volume->make_directory(root, path));
        break;
    case 2:
        static_cast<void>(volume->remove(root, path, protocol::kind_file));
        static_cast<void>(volume->remove(root, path, protocol::kind_directory));
        break;
    case 3:
    case 4:
        static_cast<void>(volume.rename(path, other));
        break;
    case 5:
        static_cast<void>(
            random() % 3 == 0
                ? volume->make_node(root, path, protocol::kind_symbolic_link, 0, other)
                : volume->link(root, path, root, other));
        break;
    default:
        if (const auto node = volume.try_open(path, protocol::open_create)) {
            change_file(volume, **node, random);
            volume->close(**node);
        }
    }
}

} // namespace store::test

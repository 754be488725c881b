// Where each open file and directory is, and who has it open. That gives `exclusive` its meaning,
// and lets a rename carry open directories along.
#pragma once

#include <list>
#include <string>
#include <string_view>

namespace fs {

class OpenPaths {
    struct Entry {
        std::string_view app;
        std::string path; // canonical
        bool is_file;
        bool exclusive;
    };

public:
    // Keeps an entry for as long as it lives.
    class Ticket {
    public:
        // `app` must outlive the ticket.
        Ticket(OpenPaths& paths, std::string_view app, std::string path, bool is_file,
               bool exclusive);
        Ticket(const Ticket&) = delete;
        Ticket& operator=(const Ticket&) = delete;
        ~Ticket();

        [[nodiscard]] const std::string& path() const { return entry_->path; }

    private:
        OpenPaths& paths_;
        std::list<Entry>::iterator entry_;
    };

    // Whether another app's open file in the same directory keeps `app` from the file `path`. It
    // does if either of the two is exclusive.
    [[nodiscard]] bool is_locked(std::string_view app, std::string_view path, bool exclusive) const;

    void renamed(std::string_view path, std::string_view new_path);
    void swapped(std::string_view one, std::string_view other);

private:
    std::list<Entry> entries_;
    std::size_t exclusive_entries_ = 0;
};

} // namespace fs

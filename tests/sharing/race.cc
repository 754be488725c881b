#include "tests/sharing/race.h"

#include <dirent.h>
#include <fcntl.h>
#include <l4/ipc.h>
#include <sys/stat.h>
#include <task/task.h>
#include <unistd.h>

#include <cerrno>
#include <cstring>
#include <utility>

#include "tests/sharing/actor.h"

namespace sharing {
namespace {

using l4::Word;

constexpr Word writers = 2;
constexpr Word least_records = 600;
constexpr Word most_records = 16'000;
constexpr Word records_per_announcement = 50;
constexpr Word records_per_name = 200;
constexpr const char* place = "/open/race";
constexpr const char* common_path = "/open/race/common";

// Its size divides no page, so some lie across two.
struct Record {
    Word writer;
    Word number;
    Word seal;

    static Record of(Word writer, Word number) {
        return {writer, number, (number * writers + writer + 1) * 0x9e3779b97f4a7c15};
    }
    bool operator==(const Record&) const = default;
};

enum class Note : std::uint8_t { progress = 1, finished };

struct Board {
    std::array<Word, writers> records{};
    Word finished = 0; // tasks
    bool is_late = false;
};

Board tell(l4::ThreadId director, Note note, Word part, Word records) {
    const auto reply = l4::call(director, {{l4::Tag::make(Word(note), 2).raw, part, records}});
    return {{reply.mr[1], reply.mr[2]}, reply.mr[3], reply.mr[4] != 0};
}

void need(bool holds, const char* what) {
    if (!holds) {
        fail(std::string("in a race, ") + what + "; errno is " + std::strerror(errno));
    }
}

std::string own_path(Word writer) {
    return std::string(place) + "/own" + std::to_string(writer);
}

// What the writer makes just before this record, or made last.
std::string name_at(Word writer, Word record) {
    return own_path(writer) + "-" + std::to_string(record / records_per_name);
}

Word names_for(Word records) {
    return (records + records_per_name - 1) / records_per_name;
}

void make(const std::string& path) {
    need(close(open(path.c_str(), O_WRONLY | O_CREAT | O_EXCL, 0644)) == 0, "a creation failed");
}

void write_records(l4::ThreadId director, Word writer) {
    const int common = open(common_path, O_WRONLY | O_APPEND);
    const int own = open(own_path(writer).c_str(), writer == 0 ? O_WRONLY | O_APPEND : O_RDWR);
    Word count = 0;
    for (bool is_late = false; count < (is_late ? least_records : most_records);) {
        if (count % records_per_name == 0) {
            make(name_at(writer, count));
        }
        for (const int file : {common, own}) {
            for (Word number = count; number < count + records_per_announcement; ++number) {
                const Record record = Record::of(writer, number);
                need(write(file, &record, sizeof record) == sizeof record, "an append failed");
            }
        }
        count += records_per_announcement;
        is_late = tell(director, Note::progress, writer, count).is_late;
    }
    need(close(common) == 0 && close(own) == 0, "a close failed");
    tell(director, Note::finished, writer, count);
}

// Reads a file as it grows.
class Follower {
public:
    explicit Follower(std::string path)
        : path_(std::move(path)), file_(open(path_.c_str(), O_RDONLY)) {}
    Follower(const Follower&) = delete;
    ~Follower() { close(file_); }

    void expect(const std::array<Word, writers>& announced, bool is_all, Word round) {
        // Any call may bring the others up to date, so each is the first in its turn.
        const auto least = off_t((announced[0] + announced[1]) * sizeof(Record));
        struct stat status = {};
        if (round % 3 == 0) {
            need(stat(path_.c_str(), &status) == 0 && status.st_size >= least, "stat is behind");
        } else if (round % 3 == 1) {
            need(fstat(file_, &status) == 0 && status.st_size >= least, "fstat is behind");
        }
        read_on();
        need(seen_[0] >= announced[0] && seen_[1] >= announced[1], "a record is missing");
        need(!is_all || (seen_ == announced && lseek(file_, 0, SEEK_END) == least),
             "a file is too long");
    }

private:
    void read_on() {
        std::array<Record, 100> records{};
        for (std::size_t count = records.size(); count == records.size();) {
            const auto offset = off_t((seen_[0] + seen_[1]) * sizeof(Record));
            const ssize_t bytes = pread(file_, records.data(), sizeof records, offset);
            need(bytes >= 0, "a read failed");
            count = bytes / sizeof(Record);
            for (const Record& record : std::span(records).first(count)) {
                need(record.writer < writers &&
                         record == Record::of(record.writer, seen_[record.writer]++),
                     "a record is lost, torn or out of order");
            }
        }
    }

    std::string path_;
    int file_;
    std::array<Word, writers> seen_{};
};

void expect_names(const Board& board, bool lists) {
    struct stat status = {};
    for (Word writer = 0; writer < writers; ++writer) {
        const Word records = board.records[writer];
        need(records == 0 || stat(name_at(writer, records - 1).c_str(), &status) == 0,
             "stat misses a name");
        // Asking early gives a cache the chance to remember that it is absent.
        need(stat(name_at(writer, records + records_per_name).c_str(), &status) == 0 ||
                 errno == ENOENT,
             "stat failed");
    }
    if (!lists) {
        return;
    }
    DIR* stream = opendir(place);
    need(stream != nullptr, "opendir failed");
    std::string paths;
    while (const dirent* entry = readdir(stream)) {
        paths += std::string(place) + "/" + entry->d_name + "\n";
    }
    closedir(stream);
    for (Word writer = 0; writer < writers; ++writer) {
        for (Word record = 0; record < board.records[writer]; record += records_per_name) {
            need(paths.contains(name_at(writer, record) + "\n"), "a listing misses a name");
        }
    }
}

Board follow_writers(l4::ThreadId director) {
    Follower common(common_path);
    Follower first(own_path(0));
    Follower second(own_path(1));
    for (Word round = 0;; ++round) {
        const Board board = tell(director, Note::progress, writers, 0);
        const bool is_all = board.finished == writers;
        if (round % 2 == 0) {
            expect_names(board, round % 16 == 0);
        }
        common.expect(board.records, is_all, round);
        first.expect({board.records[0], 0}, is_all, round);
        second.expect({0, board.records[1]}, is_all, round);
        if (is_all) {
            expect_names(board, true);
            return board;
        }
    }
}

// The reader sets the stage, and clears it.
void read_records(l4::ThreadId director) {
    const std::array files{std::string(common_path), own_path(0), own_path(1)};
    need(mkdir(place, 0755) == 0, "mkdir failed");
    for (const std::string& path : files) {
        make(path);
    }
    const Board board = follow_writers(director);
    for (Word writer = 0; writer < writers; ++writer) {
        for (Word name = 0; name < names_for(board.records[writer]); ++name) {
            unlink(name_at(writer, name * records_per_name).c_str());
        }
    }
    for (const std::string& path : files) {
        unlink(path.c_str());
    }
    need(rmdir(place) == 0, "something was left over");
    tell(director, Note::finished, writers, 0);
}

} // namespace

void take_part(l4::ThreadId director, Word part) {
    part < writers ? write_records(director, part) : read_records(director);
}

Word hold_race(std::span<const l4::ThreadId, 3> actors, std::int64_t deadline) {
    constexpr auto patience = l4::Timeouts::make(l4::Time::never(), l4::Time::period(30'000'000));
    const auto start = [&](Word part) {
        need(Actor::Client{actors[part]}.run_free(part).has_value(), "an actor is gone");
    };
    start(writers);
    Board board;
    // Answering and waiting in one call gives the slice back. Else each note would end a turn, and
    // the timer would seldom get to.
    for (l4::ThreadId asker = l4::ThreadId::nil(); board.finished <= writers;) {
        const l4::Registers answer{{l4::Tag::make(0, 4).raw, board.records[0], board.records[1],
                                    board.finished, task::now() > deadline ? 1U : 0U}};
        const l4::IpcResult note = l4::ipc(asker, l4::ThreadId::any(), patience, answer);
        need(!note.tag().failed(), "the actors fell silent");
        if (const Word part = note.message.mr[1]; part < writers) {
            board.records[part] = note.message.mr[2];
        }
        board.finished += Note(note.tag().label()) == Note::finished ? 1 : 0;
        if (std::exchange(asker, note.from) == l4::ThreadId::nil()) {
            start(0);
            start(1);
        }
        if (board.finished > writers) {
            l4::ipc(asker, l4::ThreadId::nil(), patience, answer);
        }
    }
    return board.records[0] + board.records[1];
}

} // namespace sharing

//     bank teller NAME JOURNAL_MODE     moves money between accounts until /stop exists
//     bank kill SEED KILLS SERVER...    kills each server in turn, and then stops the tellers
//
// Each transaction checks that no money is missing, and that the ledger has every transaction that
// this teller was told had been committed. After an error the teller opens the database anew.
#include <sqlite3.h>
#include <sys/stat.h>
#include <task/stack.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cstdio>
#include <cstdlib>
#include <span>
#include <string>

namespace {

constexpr const char* schema = R"(
    CREATE TABLE IF NOT EXISTS account AS
        WITH RECURSIVE n(i) AS (SELECT 0 UNION ALL SELECT i + 1 FROM n WHERE i < 39)
        SELECT i, 100 AS money, zeroblob(900) AS filler FROM n;
    CREATE TABLE IF NOT EXISTS ledger(teller, number, filler, PRIMARY KEY(teller, number));
)";

[[noreturn]] void give_up(const std::string& why) {
    std::fprintf(stderr, "bank: %s\n", why.c_str());
    std::exit(2);
}

class Teller {
public:
    Teller(std::string name, std::string mode) : name_(std::move(name)), mode_(std::move(mode)) {}

    // A rollback journal's removal is the commit, and only EXTRA waits for that to be durable.
    bool connect() {
        sqlite3_close(database_);
        ++connections;
        return check(sqlite3_open("/bank.db", &database_)) &&
               check(sqlite3_busy_timeout(database_, 50)) &&
               run("PRAGMA synchronous = EXTRA; PRAGMA wal_autocheckpoint = 50") &&
               run("PRAGMA journal_mode = " + mode_) && answer_ == mode_ && run(schema);
    }

    bool transact() {
        const std::string own = " FROM ledger WHERE teller = '" + name_ + "'";
        if (!run("BEGIN IMMEDIATE") || !run("SELECT sum(money) FROM account")) {
            return false;
        }
        insist(answer_ == "4000", "the accounts hold " + answer_);
        if (!run("SELECT iif(count(*) = ifnull(max(number), 0), count(*), -1)" + own)) {
            return false;
        }
        const long entries = std::stol(answer_);
        insist(entries >= committed, "the ledger has " + answer_ + " of its entries");
        const auto move = [](const char* amount) {
            return std::string("UPDATE account SET filler = randomblob(900), money = money ") +
                   amount + " WHERE i = " + std::to_string(std::rand() % 40) + ";";
        };
        if (!run(move("+ 7") + move("- 7") + "INSERT INTO ledger VALUES('" + name_ + "', " +
                 std::to_string(entries + 1) + ", randomblob(300)); COMMIT")) {
            return false;
        }
        committed = entries + 1;
        return true;
    }

    // Whether the connection is still good after a failure. One that stays busy has lost its locks.
    bool was_only_busy() {
        return status_ == SQLITE_BUSY && ++refusals_ % 100 != 0 &&
               (sqlite3_get_autocommit(database_) != 0 || run("ROLLBACK"));
    }

    void finish() {
        while (!connect() || !run("PRAGMA integrity_check")) {
        }
        insist(answer_ == "ok", answer_);
        sqlite3_close(database_);
    }

    long committed = 0;
    long connections = 0;

private:
    void insist(bool holds, const std::string& what) const {
        if (!holds) {
            give_up(name_ + ", after " + std::to_string(committed) + " commits: " + what);
        }
    }

    bool run(const std::string& statements) {
        const auto keep = [](void* answer, int /*count*/, char** values, char** /*names*/) {
            *static_cast<std::string*>(answer) = values[0] != nullptr ? values[0] : "";
            return 0;
        };
        return check(sqlite3_exec(database_, statements.c_str(), keep, &answer_, nullptr));
    }

    bool check(int status) {
        status_ = status;
        insist(status == SQLITE_OK || status == SQLITE_BUSY || status == SQLITE_IOERR ||
                   status == SQLITE_CANTOPEN || status == SQLITE_PROTOCOL ||
                   status == SQLITE_READONLY,
               sqlite3_errmsg(database_));
        return status == SQLITE_OK;
    }

    std::string name_;
    std::string mode_;
    std::string answer_;
    sqlite3* database_ = nullptr;
    int status_ = SQLITE_OK;
    long refusals_ = 0;
};

void make_sign(const std::string& path) {
    while ((mkdir(path.c_str(), 0777) != 0 && errno != EEXIST)) {
        usleep(1000);
    }
    sync();
}

void await_sign(const std::string& path) {
    while (access(path.c_str(), F_OK) != 0) {
        usleep(5000);
    }
}

// The killer removes a teller's sign, and so sees that each has committed between two kills.
void tell(const std::string& name, const std::string& mode) {
    // With WAL, SQLite takes a lost lock for a busy one, and pauses 95 times before it gives up.
    sqlite3_vfs_find(nullptr)->xSleep = [](sqlite3_vfs* /*system*/, int microseconds) {
        usleep(std::min(microseconds, 1000));
        return microseconds;
    };
    Teller teller(name, mode);
    for (bool connected = false; access("/stop", F_OK) != 0;) {
        if (!connected) {
            connected = teller.connect();
        } else if (teller.transact()) {
            mkdir(("/working-" + name).c_str(), 0777);
        } else {
            connected = teller.was_only_busy();
        }
        usleep(std::rand() % 2000);
    }
    teller.finish();
    std::printf("%s %ld %ld\n", name.c_str(), teller.committed, teller.connections);
    std::fflush(stdout);
    make_sign("/done-" + name);
}

void kill_in_turn(unsigned long kills, std::span<char*> servers) {
    for (unsigned long count = 0; count < kills; ++count) {
        for (const char* sign : {"/working-a", "/working-b"}) {
            rmdir(sign);
            await_sign(sign);
        }
        usleep(std::rand() % 20000);
        const auto victim = task::find(servers[count % servers.size()]);
        if (!victim || !task::kill(task::id_of(victim->raw))) {
            give_up("a server could not be killed");
        }
    }
    make_sign("/stop");
    await_sign("/done-a");
    await_sign("/done-b");
}

} // namespace

int main(int argc, char** argv) {
    if (std::string(argv[1]) == "teller") {
        std::srand(argv[2][0]);
        tell(argv[2], argv[3]);
    } else {
        std::srand(std::stoul(argv[2]));
        kill_in_turn(std::stoul(argv[3]), std::span(argv + 4, argc - 4));
    }
}

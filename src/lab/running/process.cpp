#include "lab/running/process.h"

#include <fcntl.h>
#include <poll.h>
#include <spawn.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cerrno>
#include <chrono>
#include <cstdio>
#include <cstring>
#include <fstream>
#include <iostream>
#include <sstream>

#include "core/fail.h"
#include "lab/running/interrupt.h"

namespace ridgeline::lab {
namespace {

constexpr std::size_t note_bytes = 4096;

void require(bool succeeded, std::string_view step) {
  if (succeeded) return;
  fail<RuntimeError>("cannot start a process for the cases ({}: {})", step, std::strerror(errno));
}

// On the wire, a message is its number of texts, then each text after its length.

void send_message(int socket, const Message& message) {
  std::string bytes;
  const auto add_size = [&](std::size_t size) {
    bytes.append(reinterpret_cast<const char*>(&size), sizeof size);
  };
  add_size(message.size());
  for (const std::string& text : message) {
    add_size(text.size());
    bytes += text;
  }
  for (std::size_t sent = 0; sent < bytes.size();) {
    const ssize_t count = send(socket, bytes.data() + sent, bytes.size() - sent, MSG_NOSIGNAL);
    if (count < 0 && errno != EINTR) return;  // The next receive finds the other side gone.
    if (count > 0) sent += count;
  }
}

bool receive_bytes(int socket, void* target, std::size_t size) {
  for (std::size_t done = 0; done < size;) {
    const ssize_t count = recv(socket, static_cast<char*>(target) + done, size - done, 0);
    if (count == 0 || (count < 0 && errno != EINTR)) return false;
    if (count > 0) done += count;
  }
  return true;
}

std::optional<Message> receive_message(int socket) {
  std::size_t size = 0;
  if (!receive_bytes(socket, &size, sizeof size)) return {};
  Message message(size);
  for (std::string& text : message) {
    if (!receive_bytes(socket, &size, sizeof size)) return {};
    text.resize(size);
    if (!receive_bytes(socket, text.data(), size)) return {};
  }
  return message;
}

/// The whole of it, so that a script is started again with its interpreter.
std::vector<std::string> own_command_line() {
  std::ifstream file("/proc/self/cmdline");
  std::vector<std::string> words;
  for (std::string word; std::getline(file, word, '\0');) words.push_back(word);
  require(!words.empty(), "/proc/self/cmdline");
  return words;
}

}  // namespace

void serve(const char* variable, const Message& greeting, const Handler& handler) {
  int socket = -1;
  int notes = -1;
  std::istringstream(std::getenv(variable)) >> socket >> notes;
  // Programs that a case starts are not workers.
  unsetenv(variable);
  fcntl(socket, F_SETFD, FD_CLOEXEC);
  prctl(PR_SET_PDEATHSIG, SIGKILL);
  // These reach the whole process group. The parent answers them, and ends this process.
  for (const int signal : InterruptScope::signals) std::signal(signal, SIG_IGN);

  void* const page = mmap(nullptr, note_bytes, PROT_WRITE, MAP_SHARED, notes, 0);
  require(page != MAP_FAILED, "mmap");
  const Announce announce = [page](std::string_view note) {
    auto* const text = static_cast<char*>(page);
    text[note.copy(text, note_bytes - 1)] = '\0';
  };
  send_message(socket, greeting);
  while (const std::optional<Message> request = receive_message(socket)) {
    announce("");
    const Message reply = handler(*request, announce);
    std::cout.flush();
    std::fflush(nullptr);
    send_message(socket, reply);
  }
  std::_Exit(0);
}

Descriptor::~Descriptor() { close(number_); }

Process::Process() {
  // The link still leads to this very program if a rebuild has replaced its file.
  start("/proc/self/exe", own_command_line(), worker_variable);
}

Process::Process(const std::string& command)
    : errors_(memfd_create("ridgeline-errors", MFD_CLOEXEC)) {
  require(errors_.get() >= 0, "memfd_create");
  std::array<int, 2> ends{};
  require(pipe2(ends.data(), O_CLOEXEC) == 0, "pipe2");
  const Descriptor far_end(ends[0]);
  lifeline_ = Descriptor(ends[1]);
  const Descriptor theirs(dup(far_end.get()));
  start("/bin/sh", {"sh", "-c", command}, compared_variable);
  // However this process ends, its end of the pipe closes, and Linux then signals the pipe's owner.
  // That reaches a program that hangs behind a shell, as a signal at a parent's death would not.
  fcntl(far_end.get(), F_SETOWN, -id_);
  fcntl(far_end.get(), F_SETSIG, SIGKILL);
  fcntl(far_end.get(), F_SETFL, O_ASYNC);
}

void Process::start(const char* path, std::vector<std::string> words, const char* variable) {
  notes_ = Descriptor(memfd_create("ridgeline-notes", MFD_CLOEXEC));
  require(notes_.get() >= 0 && ftruncate(notes_.get(), note_bytes) == 0, "memfd_create");
  std::array<int, 2> ends{};
  require(socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends.data()) == 0, "socketpair");
  socket_ = Descriptor(ends[0]);
  // Duplicates stay open across exec.
  const Descriptor far_end(ends[1]);
  const Descriptor their_socket(dup(far_end.get()));
  const Descriptor their_notes(dup(notes_.get()));

  std::vector<char*> arguments;
  arguments.reserve(words.size() + 1);
  for (std::string& word : words) arguments.push_back(word.data());
  arguments.push_back(nullptr);
  std::string mark = fmt::format("{}={} {}", variable, their_socket.get(), their_notes.get());
  std::vector<char*> environment = {mark.data()};
  for (char** entry = environ; *entry != nullptr; ++entry) environment.push_back(*entry);
  environment.push_back(nullptr);

  posix_spawn_file_actions_t files{};
  posix_spawnattr_t attributes{};
  posix_spawn_file_actions_init(&files);
  posix_spawnattr_init(&attributes);
  if (errors_.get() >= 0) {
    posix_spawn_file_actions_addopen(&files, STDIN_FILENO, "/dev/null", O_RDONLY, 0);
    posix_spawn_file_actions_addopen(&files, STDOUT_FILENO, "/dev/null", O_WRONLY, 0);
    posix_spawn_file_actions_adddup2(&files, errors_.get(), STDERR_FILENO);
    posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETPGROUP);
  }
  const int error =
      posix_spawn(&id_, path, &files, &attributes, arguments.data(), environment.data());
  posix_spawn_file_actions_destroy(&files);
  posix_spawnattr_destroy(&attributes);
  errno = error;
  require(error == 0, "posix_spawn");
}

void Process::send(const Message& request) const { send_message(socket_.get(), request); }

bool Process::has_exited() const {
  siginfo_t exit{};
  return waitid(P_PID, id_, &exit, WEXITED | WNOHANG | WNOWAIT) != 0 || exit.si_pid != 0;
}

Reply Process::receive(double timeout) {
  const auto start = std::chrono::steady_clock::now();
  pollfd waiting{.fd = socket_.get(), .events = POLLIN, .revents = 0};
  bool is_readable = false;
  // Something that the child has forked may keep the socket open after the child is gone.
  for (;;) {
    is_readable = poll(&waiting, 1, /*timeout=*/200) > 0;
    if (is_readable || has_exited()) break;
    throw_if_interrupted();
    if (std::chrono::steady_clock::now() - start > std::chrono::duration<double>(timeout)) {
      end();
      return died(fmt::format("{} after {} s", timed_out, timeout));
    }
  }
  if (is_readable) {
    if (auto message = receive_message(socket_.get())) return {.message = std::move(*message)};
  }
  // A shell that has started the program exits a moment after it, and with its status.
  for (int wait = 0; errors_.get() >= 0 && !has_exited() && wait < 500; ++wait) usleep(2000);
  const int status = end();
  throw_if_interrupted();
  int signal = WIFSIGNALED(status) ? WTERMSIG(status) : 0;
  if (errors_.get() >= 0 && signal == 0 && WEXITSTATUS(status) > 128 &&
      WEXITSTATUS(status) < 128 + SIGRTMIN)
    signal = WEXITSTATUS(status) - 128;
  return died(signal != 0 ? fmt::format("crashed: {}", strsignal(signal))
                          : fmt::format("exited with status {}", WEXITSTATUS(status)));
}

std::string Process::last_errors() const {
  std::string text(1000, '\0');
  const off_t start = std::max<off_t>(lseek(errors_.get(), 0, SEEK_END) - std::ssize(text), 0);
  text.resize(std::max<ssize_t>(pread(errors_.get(), text.data(), text.size(), start), 0));
  return text;
}

/// Returns the wait status. A process that is already exiting keeps its own.
int Process::end() {
  int status = 0;
  if (id_ == 0) return status;
  kill(errors_.get() >= 0 ? -id_ : id_, SIGKILL);
  while (waitpid(id_, &status, 0) < 0 && errno == EINTR) {
  }
  id_ = 0;
  return status;
}

Reply Process::died(std::string cause) const {
  std::array<char, note_bytes> note{};
  const bool has_note = pread(notes_.get(), note.data(), note.size() - 1, 0) > 0;
  return {.death = std::move(cause), .last_note = has_note ? note.data() : ""};
}

}  // namespace ridgeline::lab

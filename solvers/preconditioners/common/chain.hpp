#pragma once

#include <memory>
#include <optional>

#include "solvers/backend/operator.hpp"
#include "solvers/backend/vectors.hpp"

namespace echelon {

// A fixed address for an operator that another owns, and may replace.
template <class T>
class Redirect final : public Forwarding<T> {
 public:
  Redirect() = default;
  explicit Redirect(Operator<T>& target) : target_(&target) {}
  void point_to(Operator<T>& target) { target_ = &target; }

 private:
  Operator<T>& target() const override { return *target_; }

  Operator<T>* target_ = nullptr;
};

// One operator after another, such as the two solves of a factorisation.
template <class T>
class Chain final : public Operator<T> {
 public:
  Chain(std::unique_ptr<Operator<T>> first, std::optional<Vectors<T>> between,
        std::unique_ptr<Operator<T>> second)
      : first_(std::move(first)), between_(std::move(between)), second_(std::move(second)) {}

  void apply(View<const T> x, View<T> y) override { second_->apply(apply_first(x, y), y); }
  void apply_then(View<const T> x, View<T> y, const Sequel& sequel) override {
    second_->apply_then(apply_first(x, y), y, sequel);
  }
  void apply_and_end(View<const T> x, View<T> y, const Ending<T>& ending,
                     const Sequel& sequel) override {
    second_->apply_and_end(apply_first(x, y), y, ending, sequel);
  }
  std::int64_t bytes_moved() const override {
    return first_->bytes_moved() + second_->bytes_moved();
  }

 private:
  View<T> apply_first(View<const T> x, View<T> y) {
    const View<T> between = between_ ? between_->view() : y;
    first_->apply(x, between);
    return between;
  }

  std::unique_ptr<Operator<T>> first_;
  std::optional<Vectors<T>> between_;  // none if the second works in place
  std::unique_ptr<Operator<T>> second_;
};

// `between` is the layout of the first's output.
template <class T>
std::unique_ptr<Operator<T>> chain(Device& device, std::unique_ptr<Operator<T>> first,
                                   const Layout& between, int columns,
                                   std::unique_ptr<Operator<T>> second) {
  std::optional<Vectors<T>> room;
  if (!second->works_in_place()) room.emplace(device, between, columns);
  return std::make_unique<Chain<T>>(std::move(first), std::move(room), std::move(second));
}

}  // namespace echelon

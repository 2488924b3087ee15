#include "chat/jinja/access.h"
#include "chat/jinja/arguments.h"
#include "chat/jinja/compare.h"
#include "chat/jinja/operators.h"
#include "chat/jinja/print.h"

// The tests of `value is NAME`.
namespace nextok::chat::jinja {
namespace {

template <bool (*Holds)(const Value&)>
Value plain(const Value& value, const Arguments& arguments) {
  arguments.expect_none();
  return Value::boolean(Holds(value));
}

template <Kind... Kinds>
bool is_one_of(const Value& value) {
  return (value.is(Kinds) || ...);
}

bool is_defined(const Value& value) { return !value.is(Kind::undefined); }
bool is_escaped(const Value& value) { return value.is_markup(); }

template <bool Wanted>
bool is_boolean(const Value& value) {
  return value.is(Kind::boolean) && is_true(value) == Wanted;
}

bool leaves(const Value& value, const Value& divisor, int remainder) {
  return equal(operate(Operator::modulo, value, divisor), Value::integer(remainder));
}

template <int Remainder>
bool has_parity(const Value& value) {
  return leaves(value, Value::integer(2), Remainder);
}

Value divisible_by(const Value& value, const Arguments& arguments) {
  return Value::boolean(leaves(value, *arguments.bind({"num"}, 1)[0], 0));
}

template <Operator Op>
Value compared(const Value& value, const Arguments& arguments) {
  return operate(Op, value, *arguments.bind({Op == Operator::in ? "seq" : ""}, 1)[0]);
}

Value same_as(const Value& value, const Arguments& arguments) {
  const Value& other = *arguments.bind({"other"}, 1)[0];
  if (value.kind() != other.kind() || !equal(value, other)) {
    return Value::boolean(false);
  }
  // Whether other equal values are the same object depends on Python's implementation.
  if (!is_one_of<Kind::none, Kind::boolean, Kind::name_space>(value)) {
    unsupported({"the test 'sameas' on ", value.type_name(), " and its equal"});
  }
  return Value::boolean(true);
}

template <bool Upper>
Value has_case(const Value& value, const Arguments& arguments) {
  return find_string_method(Upper ? "isupper" : "islower")(Value(to_text(value)), arguments);
}

constexpr NamedBuiltin kTests[] = {
    {"defined", plain<is_defined>},
    {"undefined", plain<is_one_of<Kind::undefined>>},
    {"none", plain<is_one_of<Kind::none>>},
    {"boolean", plain<is_one_of<Kind::boolean>>},
    {"true", plain<is_boolean<true>>},
    {"false", plain<is_boolean<false>>},
    {"integer", plain<is_one_of<Kind::integer>>},
    {"float", plain<is_one_of<Kind::real>>},
    {"number", plain<is_one_of<Kind::boolean, Kind::integer, Kind::real>>},
    {"string", plain<is_one_of<Kind::string>>},
    {"mapping", plain<is_one_of<Kind::dict>>},
    {"iterable", plain<is_iterable>},
    {"sequence", plain<is_one_of<Kind::undefined, Kind::string, Kind::list, Kind::tuple,
                                 Kind::range, Kind::dict>>},
    {"callable", plain<is_one_of<Kind::undefined, Kind::loop, Kind::function>>},
    {"escaped", plain<is_escaped>},
    {"even", plain<has_parity<0>>},
    {"odd", plain<has_parity<1>>},
    {"divisibleby", divisible_by},
    {"lower", has_case<false>},
    {"upper", has_case<true>},
    {"sameas", same_as},
    {"in", compared<Operator::in>},
    {"==", compared<Operator::equal>},
    {"eq", compared<Operator::equal>},
    {"equalto", compared<Operator::equal>},
    {"!=", compared<Operator::not_equal>},
    {"ne", compared<Operator::not_equal>},
    {"<", compared<Operator::less>},
    {"lt", compared<Operator::less>},
    {"lessthan", compared<Operator::less>},
    {"<=", compared<Operator::less_equal>},
    {"le", compared<Operator::less_equal>},
    {">", compared<Operator::greater>},
    {"gt", compared<Operator::greater>},
    {"greaterthan", compared<Operator::greater>},
    {">=", compared<Operator::greater_equal>},
    {"ge", compared<Operator::greater_equal>},
};

}  // namespace

Builtin find_test(std::string_view name) { return find_builtin(kTests, name); }

}  // namespace nextok::chat::jinja

//! Strings as integers and as floating-point numbers.

use crate::table::table;

table!(
    counters_cover_64_bits_and_no_more,
    "
    INCR n                           => :1
    DECRBY n 11                      => :-10
    DECR n                           => :-11
    GET n                            => $3|-11
    INCRBY max 9223372036854775807   => :9223372036854775807
    INCR max                         => -ERR increment or decrement would overflow
    INCRBY min -9223372036854775808  => :-9223372036854775808
    DECR min                         => -ERR increment or decrement would overflow
    DECRBY min -9223372036854775808  => -ERR decrement would overflow
    INCRBY n +1                      => -ERR value is not an integer or out of range
    SET n 007                        => +OK
    INCR n                           => -ERR value is not an integer or out of range
    "
);

table!(
    floats_have_the_digits_of_a_long_double,
    "
    INCRBYFLOAT a 0.1                => $3|0.1
    INCRBYFLOAT a .2                 => $3|0.3
    INCRBYFLOAT a 1e3                => $22|1000.29999999999999999
    INCRBYFLOAT b 18446744073709551615 => $20|18446744073709551615
    INCRBYFLOAT b 2                  => $20|18446744073709551616
    INCRBYFLOAT c -0X1.8P1           => $2|-3
    INCR c                           => :-2
    INCRBYFLOAT d -1e-30             => $1|0
    INCRBYFLOAT d 0x1p-18            => $19|0.00000381469726562
    INCRBYFLOAT e 0x3p-18            => $19|0.00001144409179688
    "
);

table!(
    floats_are_finite_and_well_formed,
    "
    INCRBYFLOAT f inf                => -ERR increment would produce NaN or Infinity
    INCRBYFLOAT f nan                => -ERR value is not a valid float
    INCRBYFLOAT f ' 1'               => -ERR value is not a valid float
    INCRBYFLOAT f 1e5000             => -ERR value is not a valid float
    INCRBYFLOAT f 1e-5000            => -ERR value is not a valid float
    EXISTS f                         => :0
    MSET f 1e4932 word x             => +OK
    INCRBYFLOAT f 1e4932             => -ERR increment would produce NaN or Infinity
    INCRBYFLOAT word 1               => -ERR value is not a valid float
    "
);

#include "base/pattern.h"

struct error *compile_pattern(const char *pattern, regex_t *regex)
{
    int failure = regcomp(regex, pattern, REG_EXTENDED | REG_NOSUB);
    if (!failure)
        return NULL;
    char why[128];
    regerror(failure, regex, why, sizeof why);
    return error_advise(error_usage("'%s' is not a regular expression: %s", pattern, why),
                        "Put a backslash before ( ) [ + * and ? to mean the character itself.");
}

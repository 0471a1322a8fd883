import * as z from "zod";

// The content security policy forbids the code that zod would compile. This runs before any schema is made.
z.config({ jitless: true });

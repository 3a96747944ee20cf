export interface StatusCause {
  reason?: string;
  message?: string;
  field?: string;
}

/** The API server refused a call. */
export class ApiError extends Error {
  override name = 'ApiError';

  constructor(
    readonly status: number,
    message: string,
    /** `details.causes` of the server's Status. */
    readonly causes: StatusCause[] = [],
  ) {
    super(message);
  }
}

/** A 404 for a whole kind, or for one version of it, rather than for an object. */
export class NotServedError extends ApiError {}

/** A call got no answer: the connection failed, broke off or timed out. It may have taken effect all the same. */
export class UnreachableError extends Error {
  override name = 'UnreachableError';
}

export function hasStatus(error: unknown, ...statuses: number[]): error is ApiError {
  return error instanceof ApiError && statuses.includes(error.status);
}

/** For `catch`: a refusal with one of these statuses gives undefined, and any other error is thrown on. */
export const ignoring =
  (...statuses: number[]) =>
  (error: unknown) =>
    hasStatus(error, ...statuses) ? undefined : Promise.reject(error);

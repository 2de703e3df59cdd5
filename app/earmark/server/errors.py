"""Why a request gets no reply, in the shape that OpenAI's clients expect."""


class ApiError(Exception):
    """`code` is fit for a log. The message is not: it may repeat what the client sent."""

    def __init__(self, status: int, code: str, message: str, param: str | None = None) -> None:
        super().__init__(message)
        self.status, self.code, self.param = status, code, param

    def to_json(self) -> dict[str, object]:
        kind = "server_error" if self.status >= 500 else "invalid_request_error"
        kind = "rate_limit_error" if self.status == 429 else kind
        fields = {"message": str(self), "type": kind, "param": self.param, "code": self.code}
        return {"error": fields}


def invalid(param: str, expected: str) -> ApiError:
    return ApiError(400, "invalid_value", f"{param} must be {expected}.", param)


def unsupported(param: str, what: str) -> ApiError:
    message = f"Earmark does not support {what} ({param})."
    return ApiError(400, "unsupported_parameter", message, param)


def stopping() -> ApiError:
    return ApiError(503, "server_stopping", "The server is stopping.")
